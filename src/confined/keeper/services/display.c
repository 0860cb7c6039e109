/* Running Xvnc, and telling the rest of the keeper when there is a display. */
#include "confined/keeper/services/display.h"

#include "confined/gateway/gateway.h"
#include "confined/tools/core/toolset.h"
#include "confined/tools/display/x11_screen.h"
#include "host/placement/system.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/operations/operations.h"

#define COOKIE_FILE SERVICE_RUNTIME "/Xauthority"

enum {
    STEP_MS = 60000,
    SCRIPT_MAX = 16384,
};

void display_describe(struct keeper *keeper, json_t *entry)
{
    json_object_set(entry, "size", json_object_get(service_find("display")->options, "size"));
    gateway_describe_display(keeper->gateway, entry);
}

/* What Hutch did not build may have other users, and share its abstract sockets with other containers. */
static bool wants_cookie(const struct keeper *keeper)
{
    return is_adopted(&keeper->guest.site);
}

void display_add_variables(const struct keeper *keeper, json_t *env)
{
    if (wants_cookie(keeper) && streq(json_get_string(env, "DISPLAY", ""), DISPLAY_NAME))
        json_object_set_new(env, "XAUTHORITY", json_string(COOKIE_FILE));
}

struct size service_size(const struct service *service)
{
    struct size size = {0};
    parse_screen_size(json_get_string(service->options, "size", ""), &size.width, &size.height,
                      &(struct error){0});
    return size;
}

int display_settle_size(const struct keeper *keeper, const char *kind, json_t *arguments, struct error *err)
{
    const struct service *other = service_find(streq(kind, "browser") ? "desktop" : "browser");
    if (!service_is_up(other) || !service_is_live(other))
        return 0;
    const char *have = json_get_string(other->options, "size", ""),
               *wanted = json_get_string(arguments, "size", have), *sandbox = keeper->guest.site.name;
    if (streq(have, wanted))
        return json_object_set_new(arguments, "size", json_string(have));
    fail(err, ERR_ALREADY_EXISTS, "the display in sandbox \"%s\" has another --size: it has %s, not %s",
         sandbox, have, wanted);
    return error_hint(err, "leave --size out, choose another --session-id, or first run: hutch %s stop %s",
                      other->kind->name, sandbox);
}

/* Also for a respawned keeper that has found it running. Its users hear of it afterwards. */
static void become_ready(struct service *service)
{
    struct keeper *keeper = service->keeper;
    service->state = service; /* there is nothing to keep, but something to release */
    toolset_attach_display(keeper->computer,
                           x11_screen_create(&keeper->guest, DISPLAY_NAME, service_size(service)));
    gateway_set_display(keeper->gateway, DISPLAY_RFB_SOCKET);
    service_ready(service);
}

static void on_launched(struct service *service, json_t *result, const struct error *err)
{
    if (err)
        service_fail(service, err);
    else
        become_ready(service);
}

static int launch(struct service *service, json_t *program, struct error *err)
{
    const struct guest_link *guest = &service->keeper->guest;
    if (!json_is_string(program)) {
        fail(err, ERR_NOT_FOUND, "a display needs TigerVNC's Xvnc, which is not installed");
        return hint_to_install(&guest->site, DISPLAY_PACKAGE, "desktop", err);
    }
    AUTO_BUF struct buf script = {0};
    if (install_read("share/hutch/desktop/display.sh", SCRIPT_MAX, &script, err) < 0)
        return -1;
    json_t *argv = json_pack("[ssssOOss]", "/bin/sh", "-c", buf_text(&script), "display.sh", program,
                             json_object_get(service->options, "size"), guest->site.name, DISPLAY_RFB_SOCKET);
    service_ask(service,
                json_pack("{ss ss ss so ss s{ss} s[{ss}{ss}]}", "op", "service_start", "name", "display",
                          "label", "Xvnc", "argv", argv, "cwd", "/", "env", "COOKIE_FILE",
                          wants_cookie(service->keeper) ? COOKIE_FILE : "", "ready", "socket",
                          "/tmp/.X11-unix/X1", "socket", DISPLAY_RFB_SOCKET),
                STEP_MS, on_launched);
    return 0;
}

static void on_found(struct service *service, json_t *found, const struct error *err)
{
    struct error failure;
    if (err || launch(service, json_array_get(json_object_get(found, "paths"), 0), &failure) < 0)
        service_fail(service, err ?: &failure);
}

static void start(struct service *service)
{
    service_ask(service, json_pack("{ss s[s]}", "op", "find", "programs", DISPLAY_PROGRAM), STEP_MS,
                on_found);
}

static void release(struct service *service)
{
    struct error why;
    service_why_ended(service, &why);
    gateway_set_display(service->keeper->gateway, NULL);
    toolset_detach_display(service->keeper->computer, &why);
}

const struct service_kind display_service = {
    .name = "display",
    .variables = (const char *const[]){"DISPLAY", DISPLAY_NAME, NULL},
    .start = start,
    .adopt = become_ready,
    .release = release,
};
