/* What names the host's files or reaches its network, such as `cp` and `image pull`, has no route. */
#include "host/server/core/commands.h"
#include "host/server/core/reply.h"
#include "host/server/core/transfer.h"
#include "host/server/rest/rest.h"

#include <limits.h>

#define SANDBOX "/v1/sandboxes/{name}"

static void rest_download(struct exchange *exchange, struct mux *keeper, json_t *request)
{
    transfer_download(exchange, keeper, request, OCTET_STREAM, reply_error);
}

static void rest_logs(struct exchange *exchange, struct mux *keeper, json_t *request)
{
    transfer_download(exchange, keeper, request, "text/plain; charset=utf-8", reply_error);
}

static void rest_upload(struct exchange *exchange, struct mux *keeper, json_t *request)
{
    command_upload(exchange, keeper, request, TRANSFER_STALL_MS, reply_result);
}

// clang-format off
#define OWN(name, summary, ...) &(const struct operation){name, NULL, summary, PARAMS(__VA_ARGS__)}
#define COMMAND REST_SANDBOX, {"id", PARAM_TEXT, "The command", PARAM_REQUIRED, .max = 64}
#define SIZE(flags) \
    {"rows", PARAM_INTEGER, "The terminal's height", flags, .min = 1, .max = 65535}, \
    {"columns", PARAM_INTEGER, "The terminal's width", flags, .min = 1, .max = 65535}
#define FILE_PATH REST_SANDBOX, {"path", PARAM_TEXT, "Absolute, or from /workspace", PARAM_REQUIRED, .max = PATH_MAX}, \
    {"user", PARAM_TEXT, "Act as agent (the default) or root"}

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
    {"POST", SANDBOX "/exec", "command_start", .relay = exec_follow, .gives = EXEC_LINES, .prepare = exec_prepare_start,
     .own = OWN("exec", "Run a command, and stream its output", REST_SANDBOX,
                {"argv", PARAM_TEXT_LIST, "The program and its arguments"},
                {"command", PARAM_TEXT, "Or a command for the shell"},
                {"env", PARAM_VARIABLES, "Variables to set"},
                {"cwd", PARAM_TEXT, "The working directory (default: /workspace)"},
                {"user", PARAM_TEXT, "Run as agent (the default) or root"},
                {"timeout_ms", PARAM_DURATION, "End the command and all its children after this long"},
                {"tty", PARAM_BOOL, "Give the command a terminal"},
                SIZE(0),
                {"stdin", PARAM_BOOL, "Keep its input open"},
                {"detach", PARAM_BOOL, "Let it go on when the caller hangs up"},
                {"tag", PARAM_TEXT, "A label of your own, which the list shows", .max = 1024})},
    {"GET", SANDBOX "/exec", "command_list", .relay = exec_call,
     .own = OWN("exec_list", "List the running commands", REST_SANDBOX)},
    {"GET", SANDBOX "/exec/{id}", "command_attach", .relay = exec_follow, .gives = EXEC_LINES,
     .own = OWN("exec_attach", "Stream a command's output from now on", COMMAND)},
    {"POST", SANDBOX "/exec/{id}/stdin", "command_input", .relay = exec_stdin, .takes = OCTET_STREAM,
     .own = OWN("exec_stdin", "Give the body to a command as input", COMMAND, {"end", PARAM_BOOL, "Then close its input"})},
    {"POST", SANDBOX "/exec/{id}/signal", "command_control", .relay = exec_call,
     .own = OWN("exec_signal", "Signal a command's process group", COMMAND,
                {"signal", PARAM_INTEGER, "The signal's number", PARAM_REQUIRED, .min = 1, .max = 64})},
    {"POST", SANDBOX "/exec/{id}/resize", "command_control", .relay = exec_call,
     .own = OWN("exec_resize", "Resize a command's terminal", COMMAND, SIZE(PARAM_REQUIRED))},
    {"GET", SANDBOX "/net", "net_ls"},
    {"POST", SANDBOX "/net/allow", "net_allow"},
    {"POST", SANDBOX "/net/deny", "net_deny"},
    {"POST", SANDBOX "/net/rm", "net_rm"},
    {"GET", SANDBOX "/net/log", "net_log",
     .own = OWN("net_log", "Show the last connections that were allowed or denied", REST_SANDBOX,
                {"limit", PARAM_INTEGER, "How many", .fallback = "1000", .min = 1, .max = 100000})},
    {"GET", SANDBOX "/logs", "logs", .relay = rest_logs, .gives = "text/plain",
     .own = OWN("logs", "Show the output of services and detached commands", REST_SANDBOX,
                {"service", PARAM_TEXT, "Only this service; exec for detached commands"})},
    {"GET", SANDBOX "/files", "file_get", .relay = rest_download, .gives = OCTET_STREAM,
     .own = OWN("file_get", "Read a file of any size", FILE_PATH)},
    {"PUT", SANDBOX "/files", "file_put", .relay = rest_upload, .takes = OCTET_STREAM,
     .own = OWN("file_put", "Replace a file with the body", FILE_PATH)},
    {"GET", SANDBOX "/artifacts", .handle = rest_artifacts,
     .own = OWN("artifacts", "List downloads and recordings", REST_SANDBOX)},
    {"GET", SANDBOX "/artifacts/{path+}", .handle = rest_artifact, .gives = OCTET_STREAM,
     .own = OWN("artifact", "Read a download or a recording", REST_SANDBOX,
                {"path", PARAM_TEXT, "As the list gives it", PARAM_REQUIRED, .max = PATH_MAX})},
    {"POST", "/v1/prune", "prune"},
    {"GET", "/v1/tools", "tools"},
    {"GET", "/v1/profiles", "profile_ls"},
    {"DELETE", "/v1/profiles/{id}", "profile_rm"},
    {"GET", "/v1/images", "image_ls"},
    {0},
};
// clang-format on
