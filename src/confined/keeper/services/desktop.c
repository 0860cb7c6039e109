/*
 * A start goes: find the programs, send in share/desktop/session, await the display, start the bus and then
 * Xfce's parts, and watch for the panel and the wallpaper. There is no session manager: the guest restarts
 * a part that ends.
 */
#include "confined/keeper/services/desktop.h"

#include "confined/keeper/services/browser.h"
#include "confined/keeper/services/display.h"
#include "confined/keeper/services/display_drawn.h"
#include "host/placement/system.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/filetree/tree.h"
#include "model/protocol/inside.h"

#include <sys/param.h>

#define SESSION INSIDE_RUNTIME "/desktop" /* its files name it too */

enum {
    START_MS = 60000,
    CHUNK_SIZE = 16384,
    PANEL_MIDDLE = 22, /* from the bottom of the screen */
    LAUNCHERS_WIDTH = 160,
    CLOCK_WIDTH = 60,
};

static const struct need {
    const char *program, *packages;
} needs[] = {
    {DISPLAY_PROGRAM, DISPLAY_PACKAGE},
    {"dbus-daemon", "dbus-daemon"},
    {"dbus-send", "dbus-bin"},
    {"xfwm4", "xfwm4"},
    {"xfce4-panel", "xfce4-panel adwaita-icon-theme"},
    {"xfdesktop", "xfdesktop4 librsvg2-common"},
    {"xfce4-terminal", "xfce4-terminal"},
    {"thunar", "thunar"},
    {"mousepad", "mousepad"},
    {"xdg-open", "xdg-utils"},
    {"xfce4-mime-helper", "xfce4-settings xfce4-helpers"},
};

static const char *const parts[] = {"xfwm4", "xfdesktop", "xfce4-panel"};

// clang-format off
static const char *const variables[] = {
    "DBUS_SESSION_BUS_ADDRESS", ("unix:path=" SERVICE_RUNTIME "/bus"),
    "XDG_CURRENT_DESKTOP", "XFCE",
    "XDG_SESSION_TYPE", "x11",
    "XDG_MENU_PREFIX", "xfce-",
    "XDG_CONFIG_DIRS", (SESSION "/config:/etc/xdg"),
    "XDG_DATA_DIRS", (SESSION "/data:/usr/local/share:/usr/share"),
    "BROWSER", (SESSION "/bin/hutch-browser"),
    "NO_AT_BRIDGE", "1",
    NULL,
};
// clang-format on

struct desktop {
    size_t parts_started;
    struct display_drawn *paint;
    struct timer *deadline;
};

const struct service *desktop_if_up(void)
{
    const struct service *desktop = service_find("desktop");
    return service_is_up(desktop) ? desktop : NULL;
}

static void on_painted(void *context)
{
    struct service *service = context;
    struct desktop *desktop = service->state;
    desktop->paint = NULL;
    timer_stop(desktop->deadline);
    browser_fit_window();
    service_ready(service);
}

static void on_deadline(void *context)
{
    struct service *service = context;
    struct error err;
    fail(&err, ERR_TIMEOUT, "the desktop's panel and wallpaper were not drawn within %d s", START_MS / 1000);
    error_hint(&err, "see why with: hutch logs %s desktop", service->keeper->guest.site.name);
    service_fail(service, &err);
}

static void await_paint(struct service *service)
{
    struct desktop *desktop = service->state;
    struct size size = service_size(service);
    int row = size.height - PANEL_MIDDLE;
    const struct display_drawn_sign signs[] = {
        {0, size.height / 4, size.width / 4, DRAWN_LIT},
        {0, row, MIN(size.width, LAUNCHERS_WIDTH), DRAWN_DETAILED},
        {size.width - CLOCK_WIDTH, row, CLOCK_WIDTH, DRAWN_DETAILED},
    };
    desktop->paint =
        display_drawn_await(service->keeper->guest.mux, signs, COUNT(signs), on_painted, service);
}

static void start_part(struct service *service, size_t index);

static void on_part_started(struct service *service, json_t *result, const struct error *err)
{
    struct desktop *desktop = service->state;
    if (err)
        service_fail(service, err);
    else
        start_part(service, desktop->parts_started++);
}

/* The panel and xfdesktop wait for the window manager by themselves. */
static void start_part(struct service *service, size_t index)
{
    if (index == COUNT(parts))
        await_paint(service);
    else
        service_ask(service,
                    json_pack("{ss ss+ s[ss] ss}", "op", "service_start", "name", "desktop.", parts[index],
                              "argv", parts[index], "--sm-client-disable", "restart", "always"),
                    START_MS, on_part_started);
}

static void start_bus(struct service *service)
{
    static const char script[] = SESSION "/bin/session-bus";
    service_ask(service,
                json_pack("{ss ss ss s[s] s[{ss}{s[ss] sb}]}", "op", "service_start", "name", "desktop.bus",
                          "label", "dbus-daemon", "argv", script, "ready", "output", "guid=", "command",
                          script, "check", "final", true),
                START_MS, on_part_started);
}

static void on_session_fitted(struct service *service, json_t *result, const struct error *err)
{
    if (err)
        service_fail(service, err);
    else
        service_await_display(service, start_bus);
}

static void on_session_sent(struct service *service, json_t *result, const struct error *err)
{
    if (err || !is_adopted(&service->keeper->guest.site))
        on_session_fitted(service, result, err);
    else
        service_ask(service, json_pack("{ss s[s]}", "op", "exec", "argv", SESSION "/bin/fit-launchers"),
                    START_MS, on_session_fitted);
}

static int send_session(struct service *service, struct error *err)
{
    AUTO_FREE char *path = install_path("share/hutch/desktop/session");
    struct tree_tally tally = {0};
    struct packer *packer;
    if (packer_create(path, &tally, &packer, err) < 0)
        return -1;
    json_t *request = json_pack("{ss ss}", "op", "tree_put", "path", SESSION);
    struct stream *lane = channel_lane(service_ask(service, request, START_MS, on_session_sent), LANE_MAIN);
    char chunk[CHUNK_SIZE];
    ssize_t length;
    while ((length = packer_read(packer, chunk, sizeof(chunk), err)) > 0)
        stream_write(lane, chunk, (size_t)length);
    stream_close(lane);
    packer_destroy(packer);
    return length < 0 ? -1 : 0;
}

static int check_found(const struct service *service, const json_t *paths, struct error *err)
{
    AUTO_BUF struct buf programs = {0};
    AUTO_BUF struct buf packages = {0};
    FOR_EACH(need, needs) {
        if (json_is_string(json_array_get(paths, (size_t)(need - needs))))
            continue;
        buf_printf(&programs, "%s%s", programs.length > 0 ? ", " : "", need->program);
        buf_printf(&packages, " %s", need->packages);
    }
    if (programs.length == 0)
        return 0;
    fail(err, ERR_NOT_FOUND, "a desktop needs programs that are not installed: %s", buf_text(&programs));
    return hint_to_install(&service->keeper->guest.site, buf_text(&packages) + 1, "desktop", err);
}

static void on_found(struct service *service, json_t *found, const struct error *err)
{
    struct error failure;
    if (err || check_found(service, json_object_get(found, "paths"), &failure) < 0 ||
        send_session(service, &failure) < 0)
        service_fail(service, err ?: &failure);
}

static struct desktop *create(struct service *service)
{
    struct desktop *desktop = service->state = NEW(struct desktop);
    desktop->deadline = timer_new(on_deadline, service);
    return desktop;
}

static void start(struct service *service)
{
    json_object_set_new(service->facts, "live", json_true());
    timer_start(create(service)->deadline, START_MS);
    json_t *programs = json_array();
    FOR_EACH(need, needs)
        json_array_append_new(programs, json_string(need->program));
    service_ask(service, json_pack("{ss so}", "op", "find", "programs", programs), START_MS, on_found);
}

static void adopt(struct service *service)
{
    create(service);
    service_ready(service);
}

static int settle(const struct keeper *keeper, json_t *arguments, struct error *err)
{
    const struct service *browser = service_find("browser");
    const char *sandbox = keeper->guest.site.name, *profile = json_get_string(arguments, "profile_id", NULL);
    if (!service_is_up(browser) || desktop_if_up())
        return 0;
    if (!service_is_live(browser))
        fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" has a headless browser, which cannot move to a desktop",
             sandbox);
    else if (profile && !streq(profile, json_get_string(browser->options, "profile_id", "")))
        fail(err, ERR_ALREADY_EXISTS, "the browser in sandbox \"%s\" runs with another profile than \"%s\"",
             sandbox, profile);
    else
        return display_settle_size(keeper, "desktop", arguments, err);
    return error_hint(err, "choose another --session-id, or first run: hutch browser stop %s", sandbox);
}

static void release(struct service *service)
{
    AUTO_FREE struct desktop *desktop = TAKE(service->state);
    display_drawn_cancel(desktop->paint);
    timer_destroy(desktop->deadline);
}

/* A browser that was started with --live has a claim of its own on the display. */
static void tidy(struct service *service)
{
    struct service *browser = service_find("browser");
    if (json_get_bool(browser->options, "live"))
        browser_fit_window();
    else if (service_is_live(browser))
        service_halt(browser);
    service_tidied(service, NULL);
}

static void describe(struct service *service, json_t *entry)
{
    json_object_set(entry, "profile_id", json_object_get(service->options, "profile_id"));
}

const struct service_kind desktop_service = {
    .name = "desktop",
    .settle = settle,
    .variables = variables,
    .start = start,
    .adopt = adopt,
    .release = release,
    .tidy = tidy,
    .describe = describe,
};
