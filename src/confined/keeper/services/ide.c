/* VS Code. A start finds code-server and runs share/ide/start.sh. The gateway dials its socket by itself. */
#include "confined/gateway/gateway.h"
#include "confined/keeper/services/rows.h"
#include "host/placement/host_program.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "model/arguments.h"
#include "model/placement.h"

#include <fcntl.h>
#include <unistd.h>

#define PACKAGED "/usr/lib/code-server/bin/code-server"
#define WAYS_TO_INSTALL \
    "install it from its makers' release or from conda-forge, and put it on PATH or set HUTCH_CODE_SERVER"

enum {
    FIND_MS = 15000,
    LAUNCH_MS = 60000,
    ASSET_MAX = 64 << 10,
};

static struct args_ide_start options;

/* How code-server is installed: where the program lies in its folder, and a file that proves the layout. */
static const struct layout {
    const char *program, *proof;
} layouts[] = {
    {"/bin/code-server", "out/node/entry.js"},                   /* a release */
    {"/bin/code-server", "share/code-server/out/node/entry.js"}, /* a conda prefix, which also has node */
    {"/out/node/entry.js", "lib/vscode"},                        /* npm */
};

static char *install_folder(const char *real)
{
    FOR_EACH(layout, layouts) {
        size_t length = strlen(real), tail = strlen(layout->program);
        if (length <= tail || !streq(real + length - tail, layout->program))
            continue;
        AUTO_FREE char *folder = xstrndup(real, length - tail);
        AUTO_FREE char *proof = xasprintf("%s/%s", folder, layout->proof);
        if (access(proof, F_OK) == 0)
            return TAKE(folder);
    }
    return NULL;
}

static int choose_program(const struct service *service, const json_t *found, char **path, struct error *err)
{
    static const struct host_program kind = {"code-server", "HUTCH_CODE_SERVER", install_folder};
    const struct guest_link *guest = &service->keeper->guest;
    if ((*path = service_found(found, 0)))
        return 0;
    AUTO_JSON json_t *given = json_string(options.host_program);
    AUTO_FREE char *on_host = json_to_bytes(given);
    /* Its makers' package puts a script there that calls the release by its full path. */
    bool is_packaged = on_host && streq(on_host, "/usr/bin/code-server") && access(PACKAGED, X_OK) == 0;
    if (on_host && site_provides(&guest->site, PROVIDES_HOST_PROGRAMS))
        return host_program_lend(guest, &kind, is_packaged ? PACKAGED : on_host, path, err);
    const char *named = options.program;
    if (named)
        fail(err, ERR_NOT_FOUND, "HUTCH_CODE_SERVER names %s, which is not a program", named);
    else
        fail(err, ERR_NOT_FOUND, "code-server is not installed");
    if (!site_provides(&guest->site, PROVIDES_HOST_PROGRAMS))
        return error_hint(
            err, "install its makers' release where the sandbox runs, with the program in /usr/local/bin");
    return error_hint(err, WAYS_TO_INSTALL);
}

/* The option's default stands for the workspace, wherever that is. */
static const char *folder_of(const struct service *service)
{
    return streq(options.folder, "/workspace") ? service->keeper->guest.workspace : options.folder;
}

static void on_launched(struct service *service, json_t *result, const struct error *err)
{
    if (!err) {
        service_ready(service);
        return;
    }
    struct error failure = *err;
    bool is_about_folder =
        err->code == ERR_NOT_FOUND || err->code == ERR_DENIED || err->code == ERR_INVALID_ARGUMENT;
    error_hint(&failure, is_about_folder ? "--folder names a folder inside the sandbox; --mount brings one in"
                                         : "HUTCH_CODE_SERVER chooses another code-server");
    service_fail(service, &failure);
}

static int launch(struct service *service, const char *program, struct error *err)
{
    /* The sandbox sees none of our files, so they travel as arguments. */
    AUTO_BUF struct buf script = {0};
    AUTO_BUF struct buf settings = {0};
    if (install_read("share/hutch/ide/start.sh", ASSET_MAX, &script, err) < 0 ||
        install_read("share/hutch/ide/settings.json", ASSET_MAX, &settings, err) < 0)
        return -1;
    /* Unlike other services it runs as commands do, as it edits their files. */
    service_ask(service,
                GUEST_REQUEST(service_start, .name = service->name, .user = "agent", .label = "code-server",
                              .argv = ARGV("/bin/sh", "-c", buf_text(&script), "ide", program,
                                           buf_text(&settings), GATEWAY_IDE_SOCKET),
                              .cwd = folder_of(service), .timeout_ms = LAUNCH_MS,
                              .ready = GUEST_CHECKS({.http = "/healthz", .socket = GATEWAY_IDE_SOCKET})),
                LAUNCH_MS + FIND_MS, on_launched);
    return 0;
}

static void on_found(struct service *service, json_t *found, const struct error *err)
{
    struct error failure;
    AUTO_FREE char *program = NULL;
    if (err || choose_program(service, found, &program, &failure) < 0 ||
        launch(service, program, &failure) < 0)
        service_fail(service, err ?: &failure);
}

static void start(struct service *service)
{
    json_t *programs = json_pack("[o]", json_bytes(options.program ?: "code-server"));
    service_ask(service, service_find_request(programs), FIND_MS, on_found);
}

static void describe(const struct service *service, struct service_status *entry)
{
    AUTO_FREE char *url = gateway_ide_url(service->keeper->gateway);
    entry->url = record_copy_text(entry, url);
    entry->folder = folder_of(service);
}

struct service ide_service = {
    .name = "ide",
    .start_operation = "ide_start",
    .stop_operation = "ide_stop",
    .options = {&args_ide_start_record, &options},
    .program_variable = "HUTCH_CODE_SERVER",
    .start = start,
    .adopt = service_ready,
    .describe = describe,
};
