/* What can be called in a sandbox. */
#include "host/server/e2b/e2b.h"
#include "host/server/e2b/e2b_files.h"
#include "host/server/e2b/e2b_process.h"
#include "lib/base/text.h"

enum {
    HEALTH_MS = 10000
};

/* A keeper that is on its way out refuses in its own words, and that too means "not running". */
static void on_status(void *context, json_t *status, const struct error *why)
{
    struct e2b_call *call = context;
    call->channel = NULL;
    if (streq(json_get_string(status, "state", ""), "running")) {
        reply_bytes(call->exchange, 204, NULL, "", 0);
        e2b_release(call);
        return;
    }
    struct error err;
    fail(&err, ERR_UNAVAILABLE, "sandbox \"%s\" is not running", call->sandbox);
    e2b_fail(call, why && why->code == ERR_TIMEOUT ? why : &err);
}

static void health(struct e2b_call *call)
{
    json_t *request = json_pack("{s:s, s:s}", "op", "status", "name", call->sandbox);
    call->channel = mux_call(call->keeper, request, HEALTH_MS, on_status, call);
}

// clang-format off
#define PROCESS {"process", E2B_OBJECT, FIELDS({"pid", E2B_INTEGER, .is_alternative = true}, \
                                                 {"tag", E2B_TEXT, .is_alternative = true})}
#define PTY {"pty", E2B_OBJECT, \
             FIELDS({"size", E2B_OBJECT, FIELDS({"cols", E2B_INTEGER}, {"rows", E2B_INTEGER})})}
#define FILE_QUERY FIELDS({"path"}, {"username"}, {"signature"}, {"signature_expiration"})
/* A watch never refuses a network mount, so allowNetworkMounts always holds. */
#define WATCH FIELDS({"path"}, {"recursive", E2B_BOOL}, {"includeEntry", E2B_BOOL}, \
                     {"allowNetworkMounts", E2B_BOOL})

const struct e2b_method e2b_methods[] = {
    /* Commands */
    {"POST", "/process.Process/Start", E2B_STREAM, e2b_process_start,
     FIELDS({"process", E2B_OBJECT, FIELDS({"cmd"}, {"args", E2B_LIST}, {"envs", E2B_OBJECT}, {"cwd"})},
            PTY, {"tag"}, {"stdin", E2B_BOOL})},
    {"POST", "/process.Process/Connect", E2B_STREAM, e2b_process_connect, FIELDS(PROCESS)},
    {"POST", "/process.Process/List", E2B_UNARY, e2b_process_list},
    {"POST", "/process.Process/Update", E2B_UNARY, e2b_process_update, FIELDS(PROCESS, PTY)},
    {"POST", "/process.Process/SendInput", E2B_UNARY, e2b_process_input,
     FIELDS(PROCESS, {"input", E2B_OBJECT,
                      FIELDS({"stdin", .is_alternative = true}, {"pty", .is_alternative = true})})},
    {"POST", "/process.Process/SendSignal", E2B_UNARY, e2b_process_signal, FIELDS(PROCESS, {"signal", E2B_ANY})},
    {"POST", "/process.Process/CloseStdin", E2B_UNARY, e2b_process_close_stdin, FIELDS(PROCESS)},
    {"GET", "/health", E2B_PLAIN, health},

    /* Files */
    {"GET", "/files", E2B_PLAIN, e2b_download, FILE_QUERY},
    {"POST", "/files", E2B_PLAIN, e2b_upload, FILE_QUERY},
    {"POST", "/filesystem.Filesystem/Stat", E2B_UNARY, e2b_stat, FIELDS({"path"})},
    {"POST", "/filesystem.Filesystem/MakeDir", E2B_UNARY, e2b_make_dir, FIELDS({"path"})},
    {"POST", "/filesystem.Filesystem/Move", E2B_UNARY, e2b_move, FIELDS({"source"}, {"destination"})},
    {"POST", "/filesystem.Filesystem/Remove", E2B_UNARY, e2b_remove, FIELDS({"path"})},
    {"POST", "/filesystem.Filesystem/ListDir", E2B_UNARY, e2b_list_dir, FIELDS({"path"}, {"depth", E2B_INTEGER})},
    {"POST", "/filesystem.Filesystem/WatchDir", E2B_STREAM, e2b_watch_dir, WATCH},
    {"POST", "/filesystem.Filesystem/CreateWatcher", E2B_UNARY, e2b_create_watcher, WATCH},
    {"POST", "/filesystem.Filesystem/GetWatcherEvents", E2B_UNARY, e2b_get_watcher_events, FIELDS({"watcherId"})},
    {"POST", "/filesystem.Filesystem/RemoveWatcher", E2B_UNARY, e2b_remove_watcher, FIELDS({"watcherId"})},
    {0},
};
// clang-format on
