/* What can be called in a sandbox. */
#include "base/text.h"
#include "server/e2b.h"
#include "server/e2b_files.h"
#include "server/e2b_process.h"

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
const struct e2b_method e2b_methods[] = {
    /* Commands */
    {"POST", "/process.Process/Start", E2B_STREAM, e2b_process_start},
    {"POST", "/process.Process/Connect", E2B_STREAM, e2b_process_connect},
    {"POST", "/process.Process/List", E2B_UNARY, e2b_process_list},
    {"POST", "/process.Process/Update", E2B_UNARY, e2b_process_update},
    {"POST", "/process.Process/SendInput", E2B_UNARY, e2b_process_input},
    {"POST", "/process.Process/SendSignal", E2B_UNARY, e2b_process_signal},
    {"POST", "/process.Process/CloseStdin", E2B_UNARY, e2b_process_close_stdin},

    {"GET", "/health", E2B_PLAIN, health},

    /* Files */
    {"GET", "/files", E2B_PLAIN, e2b_download},
    {"POST", "/files", E2B_PLAIN, e2b_upload},
    {"POST", "/filesystem.Filesystem/Stat", E2B_UNARY, e2b_stat},
    {"POST", "/filesystem.Filesystem/MakeDir", E2B_UNARY, e2b_make_dir},
    {"POST", "/filesystem.Filesystem/Move", E2B_UNARY, e2b_move},
    {"POST", "/filesystem.Filesystem/Remove", E2B_UNARY, e2b_remove},
    {"POST", "/filesystem.Filesystem/ListDir", E2B_UNARY, e2b_list_dir},
    {"POST", "/filesystem.Filesystem/WatchDir", E2B_STREAM, e2b_watch_dir},
    {"POST", "/filesystem.Filesystem/CreateWatcher", E2B_UNARY, e2b_create_watcher},
    {"POST", "/filesystem.Filesystem/GetWatcherEvents", E2B_UNARY, e2b_get_watcher_events},
    {"POST", "/filesystem.Filesystem/RemoveWatcher", E2B_UNARY, e2b_remove_watcher},

    {0},
};
// clang-format on
