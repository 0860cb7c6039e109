/*
 * A start goes: find the programs, send in share/desktop/session, await the display, start the bus and then
 * Xfce's parts, and watch for the panel and the wallpaper. There is no session manager: the guest restarts
 * a part that ends.
 */
#include "confined/keeper/services/display_drawn.h"
#include "confined/keeper/services/rows.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/filetree/tree.h"
#include "model/arguments.h"
#include "model/placement.h"
#include "model/protocol/guest_files.h"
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

static struct args_desktop_start options;
static size_t parts_started;
static struct display_drawn *drawing;
static struct timer *deadline;

static json_t *variables(const struct service *service)
{
    // clang-format off
    return json_pack("{ss ss ss ss ss ss ss ss}",
        "DBUS_SESSION_BUS_ADDRESS", "unix:path=" SERVICE_RUNTIME "/bus",
        "XDG_CURRENT_DESKTOP", "XFCE",
        "XDG_SESSION_TYPE", "x11",
        "XDG_MENU_PREFIX", "xfce-",
        "XDG_CONFIG_DIRS", SESSION "/config:/etc/xdg",
        "XDG_DATA_DIRS", SESSION "/data:/usr/local/share:/usr/share",
        "BROWSER", SESSION "/bin/hutch-browser",
        "NO_AT_BRIDGE", "1");
    // clang-format on
}

static void on_drawn(void *context)
{
    drawing = NULL;
    timer_stop(deadline);
    browser_fit_window();
    service_ready(context);
}

static void on_deadline(void *context)
{
    struct service *service = context;
    struct error err;
    fail(&err, ERR_TIMEOUT, "the desktop's panel and wallpaper were not drawn within %d s", START_MS / 1000);
    error_hint(&err, "see why with: hutch logs %s desktop", service->keeper->guest.site.name);
    service_fail(service, &err);
}

static int await_drawing(struct service *service)
{
    struct size size = display_size(service);
    int row = size.height - PANEL_MIDDLE;
    const struct display_drawn_sign signs[] = {
        {0, size.height / 4, size.width / 4, DRAWN_LIT},
        {0, row, MIN(size.width, LAUNCHERS_WIDTH), DRAWN_DETAILED},
        {size.width - CLOCK_WIDTH, row, CLOCK_WIDTH, DRAWN_DETAILED},
    };
    drawing = display_drawn_await(service->keeper->guest.mux, signs, COUNT(signs), on_drawn, service);
    return 0;
}

/* The panel and xfdesktop wait for the window manager by themselves. */
static int start_next_part(struct service *service, json_t *result, struct error *err)
{
    if (parts_started == COUNT(parts))
        return await_drawing(service);
    const char *part = parts[parts_started++];
    AUTO_FREE char *name = xasprintf("desktop.%s", part);
    json_t *request = GUEST_REQUEST(service_start, .name = name, .argv = ARGV(part, "--sm-client-disable"),
                                    .restart = "always");
    return service_ask(service, request, START_MS, start_next_part, NULL);
}

static int start_bus(struct service *service, json_t *result, struct error *err)
{
    static const char script[] = SESSION "/bin/session-bus";
    json_t *request = GUEST_REQUEST(
        service_start, .name = "desktop.bus", .label = "dbus-daemon", .argv = ARGV(script),
        .ready = GUEST_CHECKS({.output = "guid="}, {.command = ARGV(script, "check"), .final = true}));
    return service_ask(service, request, START_MS, start_next_part, NULL);
}

static int await_display(struct service *service, json_t *result, struct error *err)
{
    return service_await_base(service, start_bus);
}

static int fit_session(struct service *service, json_t *result, struct error *err)
{
    if (!is_adopted(&service->keeper->guest.site))
        return await_display(service, result, err);
    return service_ask(service, GUEST_REQUEST(exec, .argv = ARGV(SESSION "/bin/fit-launchers")), START_MS,
                       await_display, NULL);
}

static int send_session(struct service *service, struct error *err)
{
    AUTO_FREE char *path = install_path("share/hutch/desktop/session");
    struct tree_tally tally = {0};
    struct packer *packer;
    if (packer_create(path, &tally, &packer, err) < 0)
        return -1;
    service_ask(service, GUEST_FILE_REQUEST("tree_put", .path = SESSION, .size = -1), START_MS, fit_session,
                NULL);
    struct stream *lane = channel_lane(service->request, LANE_MAIN);
    char chunk[CHUNK_SIZE];
    ssize_t length;
    while ((length = packer_read(packer, chunk, sizeof(chunk), err)) > 0)
        stream_write(lane, chunk, (size_t)length);
    stream_close(lane);
    packer_destroy(packer);
    return length < 0 ? -1 : 0;
}

static int on_found(struct service *service, json_t *found, struct error *err)
{
    AUTO_BUF struct buf programs = {0};
    AUTO_BUF struct buf packages = {0};
    FOR_EACH(need, needs) {
        AUTO_FREE char *path = service_found(found, (size_t)(need - needs));
        if (path)
            continue;
        buf_printf(&programs, "%s%s", programs.length > 0 ? ", " : "", need->program);
        buf_printf(&packages, " %s", need->packages);
    }
    if (programs.length == 0)
        return send_session(service, err);
    fail(err, ERR_NOT_FOUND, "a desktop needs programs that are not installed: %s", buf_text(&programs));
    return hint_to_install(&service->keeper->guest.site, buf_text(&packages) + 1, "desktop", err);
}

static int start(struct service *service, json_t *result, struct error *err)
{
    service->live = true;
    parts_started = 0;
    deadline = timer_after(START_MS, on_deadline, service);
    json_t *programs = json_array();
    FOR_EACH(need, needs)
        json_array_append_new(programs, json_string(need->program));
    return service_find(service, programs, on_found);
}

static int settle(json_t *arguments, const char **use, struct error *err)
{
    const struct args_browser_start *browser = browser_service.options.value;
    const char *sandbox = desktop_service.keeper->guest.site.name;
    RECORD_FROM(args_desktop_start, wanted, arguments);
    if (!service_is_up(&browser_service) || service_is_up(&desktop_service))
        return 0;
    if (!browser_service.live)
        fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" has a headless browser, which cannot move to a desktop",
             sandbox);
    else if (wanted.profile_id && !streq(wanted.profile_id, browser->profile_id ?: ""))
        fail(err, ERR_ALREADY_EXISTS, "the browser in sandbox \"%s\" runs with another profile than \"%s\"",
             sandbox, wanted.profile_id);
    else
        return display_settle_size(&browser_service, arguments, err);
    return error_hint(err, "choose another --session-id, or first run: hutch browser stop %s", sandbox);
}

static void release(struct service *service)
{
    display_drawn_cancel(TAKE(drawing));
    timer_destroy(TAKE(deadline));
}

/* A browser that was started with --live has a claim of its own on the display. */
static void tidy(struct service *service)
{
    const struct args_browser_start *browser = browser_service.options.value;
    if (browser->live)
        browser_fit_window();
    else if (browser_service.live && service_is_up(&browser_service))
        service_begin_stop(&browser_service);
    service_tidied(service, NULL);
}

static void describe(const struct service *service, struct service_status *entry)
{
    entry->profile_id = options.profile_id;
}

struct service desktop_service = {
    .name = "desktop",
    .start_operation = "desktop_start",
    .stop_operation = "desktop_stop",
    .stands_on = &display_service,
    .companion = &recorder_service,
    .options = {&args_desktop_start_record, &options},
    .program_variable = "HUTCH_CHROMIUM",
    .variables = variables,
    .settle = settle,
    .start = start,
    .adopt = service_last_step,
    .release = release,
    .tidy = tidy,
    .describe = describe,
};
