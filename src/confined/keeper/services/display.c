/* One Xvnc, which a live browser and a desktop share. */
#include "confined/gateway/gateway.h"
#include "confined/keeper/services/rows.h"
#include "confined/tools/core/toolset.h"
#include "confined/tools/display/x11_screen.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "model/operations/operations.h"
#include "model/placement.h"

#define DISPLAY_NAME ":1"
#define RFB_SOCKET (SERVICE_RUNTIME "/vnc.sock")
#define COOKIE_FILE SERVICE_RUNTIME "/Xauthority"

enum {
    STEP_MS = 60000,
};

static bool is_attached;

/* What Hutch did not build may have other users, and share its abstract sockets with other containers. */
static const char *cookie_file(const struct service *service)
{
    return is_adopted(&service->keeper->guest.site) ? COOKIE_FILE : NULL;
}

static json_t *variables(const struct service *service)
{
    return json_pack("{ss ss*}", "DISPLAY", DISPLAY_NAME, "XAUTHORITY", cookie_file(service));
}

struct size display_size(const struct service *service)
{
    struct size size = {0};
    parse_screen_size(service->screen.size ?: "", &size.width, &size.height, IGNORE_ERROR);
    return size;
}

int display_settle_size(const struct service *other, json_t *arguments, struct error *err)
{
    if (!service_is_up(other) || !other->live)
        return 0;
    const char *have = other->screen.size, *wanted = json_get_string(arguments, "size", have),
               *sandbox = other->keeper->guest.site.name;
    if (streq(have, wanted))
        return json_object_set_new(arguments, "size", json_string(have));
    fail(err, ERR_ALREADY_EXISTS, "the display in sandbox \"%s\" has another --size: it has %s, not %s",
         sandbox, have, wanted);
    return error_hint(err, "leave --size out, choose another --session-id, or first run: hutch %s stop %s",
                      other->name, sandbox);
}

/* Also for a respawned keeper that has found it running. Its users hear of it afterwards. */
static int become_ready(struct service *service, json_t *result, struct error *err)
{
    struct keeper *keeper = service->keeper;
    is_attached = true;
    toolset_attach_display(keeper->computer,
                           x11_screen_create(&keeper->guest, DISPLAY_NAME, display_size(service)));
    gateway_set_display(keeper->gateway, RFB_SOCKET);
    return service_last_step(service, result, err);
}

static int launch(struct service *service, json_t *found, struct error *err)
{
    const struct site *site = &service->keeper->guest.site;
    AUTO_FREE char *program = service_found(found, 0);
    if (!program) {
        fail(err, ERR_NOT_FOUND, "a display needs TigerVNC's Xvnc, which is not installed");
        return hint_to_install(site, DISPLAY_PACKAGE, "desktop", err);
    }
    AUTO_BUF struct buf script = {0};
    if (install_read("share/hutch/desktop/display.sh", &script, err) < 0)
        return -1;
    AUTO_JSON json_t *env = json_pack("{ss}", "COOKIE_FILE", cookie_file(service) ?: "");
    return service_ask(
        service,
        GUEST_REQUEST(service_start, .name = service->name, .label = "Xvnc", .cwd = "/", .env = env,
                      .argv = ARGV("/bin/sh", "-c", buf_text(&script), "display.sh", program,
                                   service->screen.size, site->name, RFB_SOCKET),
                      .ready = GUEST_CHECKS({.socket = "/tmp/.X11-unix/X1"}, {.socket = RFB_SOCKET})),
        STEP_MS, become_ready, NULL);
}

static int start(struct service *service, json_t *result, struct error *err)
{
    return service_find(service, json_pack("[s]", DISPLAY_PROGRAM), launch);
}

static void release(struct service *service)
{
    if (!is_attached)
        return;
    is_attached = false;
    struct error why;
    service_why_ended(service, &why);
    gateway_set_display(service->keeper->gateway, NULL);
    toolset_detach_display(service->keeper->computer, &why);
}

static struct stream *dial(struct mux *guest)
{
    return mux_dial(guest, GUEST_REQUEST(dial, .user = SERVICE_USER, .path = RFB_SOCKET));
}

static void describe(const struct service *user, struct service_status *entry)
{
    entry->size = display_service.screen.size;
    gateway_describe_display(user->keeper->gateway, entry);
}

struct service display_service = {
    .name = "display",
    .variables = variables,
    .start = start,
    .adopt = become_ready,
    .release = release,
    .dial = dial,
    .describe = describe,
};
