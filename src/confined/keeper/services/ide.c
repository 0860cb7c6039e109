/* VS Code. A start finds code-server and runs share/ide/start.sh. The gateway dials its socket by itself. */
#include "confined/gateway/gateway.h"
#include "confined/keeper/services/rows.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "model/arguments.h"
#include "model/placement.h"

enum {
    ANSWER_MS = 15000,
    LAUNCH_MS = 60000,
};

static struct args_ide_start options;

/* The option's default stands for the workspace, wherever that is. */
static const char *folder_of(const struct service *service)
{
    return streq(options.folder, "/workspace") ? service->keeper->guest.workspace : options.folder;
}

static int explain(struct service *service, json_t *result, struct error *err)
{
    bool is_about_folder =
        err->code == ERR_NOT_FOUND || err->code == ERR_DENIED || err->code == ERR_INVALID_ARGUMENT;
    return error_hint(err, is_about_folder
                               ? "--folder names a folder inside the sandbox; --mount brings one in"
                               : "HUTCH_CODE_SERVER chooses another code-server");
}

static int launch(struct service *service, const char *program, struct error *err)
{
    /* The sandbox sees none of our files, so they travel as arguments. */
    AUTO_BUF struct buf script = {0};
    AUTO_BUF struct buf settings = {0};
    if (install_read("share/hutch/ide/start.sh", &script, err) < 0 ||
        install_read("share/hutch/ide/settings.json", &settings, err) < 0)
        return -1;
    /* Unlike other services it runs as commands do, as it edits their files. */
    return service_ask(
        service,
        GUEST_REQUEST(service_start, .name = service->name, .user = "agent", .label = "code-server",
                      .argv = ARGV("/bin/sh", "-c", buf_text(&script), "ide", program, buf_text(&settings),
                                   GATEWAY_IDE_SOCKET),
                      .cwd = folder_of(service), .timeout_ms = LAUNCH_MS,
                      .ready = GUEST_CHECKS({.http = "/healthz", .socket = GATEWAY_IDE_SOCKET})),
        LAUNCH_MS + ANSWER_MS, service_last_step, explain);
}

static int on_lent(struct service *service, json_t *result, struct error *err)
{
    RECORD_FROM(monitor_mount, mount, result);
    return launch(service, mount.path, err);
}

static int on_found(struct service *service, json_t *result, struct error *err)
{
    bool may_lend = site_provides(&service->keeper->guest.site, PROVIDES_HOST_PROGRAMS);
    AUTO_FREE char *program = service_found(result, 0);
    if (program)
        return launch(service, program, err);
    if (options.host_program && may_lend)
        return service_ask_monitor(service, "lend_code_server",
                                   json_pack("{ss}", "program", options.host_program), on_lent);
    if (options.program)
        fail(err, ERR_NOT_FOUND, "HUTCH_CODE_SERVER names %s, which is not a program", options.program);
    else
        fail(err, ERR_NOT_FOUND, "code-server is not installed");
    return error_hint(
        err, may_lend
                 ? "install it from its makers' release or from conda-forge, and put it on PATH or set "
                   "HUTCH_CODE_SERVER"
                 : "install its makers' release where the sandbox runs, with the program in /usr/local/bin");
}

static int start(struct service *service, json_t *result, struct error *err)
{
    return service_find(service, json_pack("[o]", json_bytes(options.program ?: "code-server")), on_found);
}

static void describe(const struct service *service, struct service_status *entry)
{
    AUTO_FREE char *url = NULL;
    gateway_port_url(service->keeper->gateway, 0, &url, IGNORE_ERROR);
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
    .adopt = service_last_step,
    .describe = describe,
};
