/* A start finds code-server and runs it through share/ide/start.sh. The gateway dials its socket by itself.
 */
#include "confined/keeper/services/ide.h"

#include "confined/gateway/gateway.h"
#include "host/placement/host_program.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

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
    if ((*path = json_to_bytes(json_array_get(json_object_get(found, "paths"), 0))))
        return 0;
    AUTO_FREE char *on_host = json_to_bytes(json_object_get(service->options, "host_program"));
    /* Its makers' package puts a script there that calls the release by its full path. */
    bool is_packaged = on_host && streq(on_host, "/usr/bin/code-server") && access(PACKAGED, X_OK) == 0;
    if (on_host && guest->placement->lend_folder)
        return host_program_lend(guest, &kind, is_packaged ? PACKAGED : on_host, path, err);
    const char *named = json_get_string(service->options, "program", NULL);
    if (named)
        fail(err, ERR_NOT_FOUND, "HUTCH_CODE_SERVER names %s, which is not a program", named);
    else
        fail(err, ERR_NOT_FOUND, "code-server is not installed");
    if (guest->placement->transport)
        return error_hint(
            err, "install its makers' release where the sandbox runs, with the program in /usr/local/bin");
    return error_hint(err, WAYS_TO_INSTALL);
}

/* The sandbox sees none of our files, so they travel as arguments. */
static int read_asset(const char *relative, struct buf *out, struct error *err)
{
    return install_read(relative, ASSET_MAX, out, err);
}

/* The option's default stands for the workspace, wherever that is. */
static json_t *folder_of(const struct service *service)
{
    const char *folder = json_get_string(service->options, "folder", "");
    return json_text(streq(folder, "/workspace") ? service->keeper->guest.workspace : folder);
}

static json_t *launch_request(const struct service *service, const char *program, struct error *err)
{
    AUTO_BUF struct buf script = {0};
    AUTO_BUF struct buf settings = {0};
    if (read_asset("share/hutch/ide/start.sh", &script, err) < 0 ||
        read_asset("share/hutch/ide/settings.json", &settings, err) < 0)
        return NULL;
    /* Unlike other services it runs as commands do, as it edits their files. */
    return json_pack("{ss ss ss ss s[ssosoos] so s[{ss ss}] ss si}", "op", "service_start", "name", "ide",
                     "user", "agent", "label", "code-server", "argv", "/bin/sh", "-c",
                     json_text(buf_text(&script)), "ide", json_bytes(program), json_text(buf_text(&settings)),
                     GATEWAY_IDE_SOCKET, "cwd", folder_of(service), "ready", "http", "/healthz", "socket",
                     GATEWAY_IDE_SOCKET, "restart", "never", "timeout_ms", LAUNCH_MS);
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

static void on_found(struct service *service, json_t *found, const struct error *err)
{
    struct error failure;
    AUTO_FREE char *program = NULL;
    json_t *request = NULL;
    if (err || choose_program(service, found, &program, &failure) < 0 ||
        !(request = launch_request(service, program, &failure)))
        service_fail(service, err ?: &failure);
    else
        service_ask(service, request, LAUNCH_MS + FIND_MS, on_launched);
}

static void start(struct service *service)
{
    const char *program = json_get_string(service->options, "program", "code-server");
    service_ask(service, json_pack("{ss s[s]}", "op", "find", "programs", program), FIND_MS, on_found);
}

static void describe(struct service *service, json_t *entry)
{
    AUTO_FREE char *url = gateway_ide_url(service->keeper->gateway);
    json_object_set_new(entry, "url", json_string(url));
    json_object_set_new(entry, "folder", folder_of(service));
}

const struct service_kind ide_service = {
    .name = "ide",
    .start = start,
    .adopt = service_ready,
    .describe = describe,
};
