/* What names the host's files or reaches its network, such as `cp` and `image pull`, has no route. */
#include "host/server/rest/exec.h"
#include "host/server/rest/rest.h"
#include "host/server/rest/rest_files.h"

#define SANDBOX "/v1/sandboxes/{name}"

// clang-format off
const struct route routes[] = {
    {"GET", "/v1/sandboxes", "ls"},
    {"POST", "/v1/sandboxes", "start"},
    {"POST", "/v1/browsers", "browser_start"},
    {"POST", "/v1/desktops", "desktop_start"},
    {"POST", "/v1/ides", "ide_start"},
    {"GET", SANDBOX, "status"},
    {"DELETE", SANDBOX, "rm"},
    {"POST", SANDBOX "/stop", "stop"},
    {"POST", SANDBOX "/pause", "pause"},
    {"POST", SANDBOX "/resume", "resume"},
    {"POST", SANDBOX "/renew", "renew"},
    {"POST", SANDBOX "/fork", "fork"},
    {"POST", SANDBOX "/snapshot", "snapshot"},
    {"DELETE", SANDBOX "/browser", "browser_stop"},
    {"DELETE", SANDBOX "/desktop", "desktop_stop"},
    {"DELETE", SANDBOX "/ide", "ide_stop"},
    {"POST", SANDBOX "/port", "port"},
    {"POST", SANDBOX "/control", "control"},
    {"POST", SANDBOX "/exec", "command_start", &exec_start_operation, .relay = exec_follow, .gives = EXEC_LINES,
     .prepare = exec_prepare_start},
    {"GET", SANDBOX "/exec", "command_list", &exec_list_operation, .relay = exec_call},
    {"GET", SANDBOX "/exec/{id}", "command_attach", &exec_attach_operation, .relay = exec_follow, .gives = EXEC_LINES},
    {"POST", SANDBOX "/exec/{id}/stdin", "command_input", &exec_stdin_operation, .relay = exec_stdin, OCTET_STREAM},
    {"POST", SANDBOX "/exec/{id}/signal", "command_control", &exec_signal_operation, .relay = exec_call},
    {"POST", SANDBOX "/exec/{id}/resize", "command_control", &exec_resize_operation, .relay = exec_call},
    {"GET", SANDBOX "/net", "net_ls"},
    {"POST", SANDBOX "/net/allow", "net_allow"},
    {"POST", SANDBOX "/net/deny", "net_deny"},
    {"POST", SANDBOX "/net/rm", "net_rm"},
    {"GET", SANDBOX "/net/log", NULL, &rest_net_log_operation, rest_net_log},
    {"GET", SANDBOX "/logs", "logs", &rest_logs_operation, .relay = rest_logs, .gives = "text/plain"},
    {"GET", SANDBOX "/files", "file_get", &rest_download_operation, .relay = rest_download, .gives = OCTET_STREAM},
    {"PUT", SANDBOX "/files", "file_put", &rest_upload_operation, .relay = rest_upload, .takes = OCTET_STREAM},
    {"GET", SANDBOX "/artifacts", NULL, &rest_artifacts_operation, rest_artifacts},
    {"GET", SANDBOX "/artifacts/{path+}", NULL, &rest_artifact_operation, rest_artifact, .gives = OCTET_STREAM},
    {"POST", "/v1/prune", "prune"},
    {"GET", "/v1/tools", "tools"},
    {"GET", "/v1/profiles", "profile_ls"},
    {"DELETE", "/v1/profiles/{id}", "profile_rm"},
    {"GET", "/v1/images", "image_ls"},
    {0},
};
// clang-format on
