/*
 * A start goes: get a profile, find a Chromium, run it, attach the page driver, load the first page.
 * A respawned keeper only attaches, from the facts that the first one stored.
 */
#include "confined/keeper/services/browser.h"

#include "confined/gateway/gateway.h"
#include "confined/keeper/core/monitor_client.h"
#include "confined/keeper/services/browser_cookies.h"
#include "confined/keeper/services/browser_preferences.h"
#include "confined/keeper/services/browser_profile.h"
#include "confined/keeper/services/browser_program.h"
#include "confined/keeper/services/browser_window.h"
#include "confined/keeper/services/desktop.h"
#include "confined/keeper/services/display.h"
#include "confined/keeper/services/display_drawn.h"
#include "confined/tools/browser/downloads.h"
#include "confined/tools/browser/page_drawn.h"
#include "confined/tools/browser/page_load.h"
#include "confined/tools/core/toolset.h"
#include "host/sandbox/store.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "model/operations/operations.h"

#include <sys/param.h>

enum {
    STEP_MS = 60000,
    LAUNCH_MS = 45000,
    CLOSING_LEAST_MS = 1000,
    TAB_STRIP_ROW = 20,
    CAUSE_MS = 1500, /* how long the guest has to say why a connection was lost */
};

struct browser {
    struct service *service;
    struct size size;
    struct chromium chromium;
    struct page *page;
    struct load *load;
    struct cdp_call *first_layout;
    struct page_drawn *frame;
    struct display_drawn *paint;
    struct profile_file *errand;
    bool prepared, opened, lost;
    struct timer *give_up;
    struct error reason; /* for giving up */
};

struct page *browser_page(const struct service *service)
{
    const struct browser *browser = service->state;
    return browser->page;
}

void browser_fit_window(void)
{
    const struct service *service = service_find("browser");
    if (service->status == SERVICE_READY && service_is_live(service))
        browser_window_fit(browser_page(service), desktop_if_up());
}

static void on_give_up(void *context)
{
    struct browser *browser = context;
    service_fail(browser->service, &browser->reason);
}

static void on_lost(void *context, const struct error *why)
{
    struct browser *browser = context;
    browser->lost = true;
    fail(&browser->reason, ERR_COMPUTER_FAILED, "lost the connection to Chromium: %s", why->message);
    timer_start(browser->give_up, CAUSE_MS);
}

static void activate_tab(void *context, const char *id)
{
    struct browser *browser = context;
    const struct tab *tab = page_find_tab(browser->page, id);
    if (tab)
        page_activate(browser->page, tab);
}

static void become_ready(void *context, const struct error *err)
{
    struct browser *browser = context;
    struct service *service = browser->service;
    browser->load = NULL;
    if (browser->lost)
        return;
    timer_stop(browser->give_up);
    if (err) {
        service_fail(service, err);
        return;
    }
    struct gateway_browser endpoint = {
        .port = (int)json_get_integer(service->facts, "port", 0),
        .path = json_get_string(service->facts, "path", "/"),
        .downloads_blocked = json_get_bool(service->options, "no_downloads"),
        .activated = activate_tab,
        .context = browser,
    };
    gateway_set_browser(service->keeper->gateway, &endpoint);
    service_ready(service);
}

static void on_first_layout(void *context, json_t *result, const struct error *err)
{
    struct browser *browser = context;
    browser->first_layout = NULL;
    become_ready(browser, err);
}

/* A page that is busy in a script has loaded all the same, and a screenshot says that it paints nothing. */
static void on_page_shown(void *context, bool painted)
{
    struct browser *browser = context;
    browser->frame = NULL;
    page_showing(browser->page)->stalled = false;
    become_ready(browser, NULL);
}

static void on_loaded_on_display(void *context, const struct error *err)
{
    struct browser *browser = context;
    const struct tab *tab = page_active_tab(browser->page);
    browser->load = NULL;
    if (err) {
        become_ready(browser, err);
        return;
    }
    if (tab) /* this takes the focus from the address bar, which would send what is typed to a search engine
              */
        page_activate(browser->page, tab);
    browser->frame = page_drawn_await(browser->page, PAGE_DRAWN_MS, on_page_shown, browser);
}

static void on_painted(void *context)
{
    struct browser *browser = context;
    const struct tab *tab = page_active_tab(browser->page);
    const char *url = json_get_string(browser->service->options, "url", NULL);
    browser->paint = NULL;
    if (url && tab)
        browser->load = page_load(browser->page, tab, url, on_loaded_on_display, browser);
    else
        become_ready(browser, NULL);
}

/* The page has been drawn, so what shows at the top of the display is no other program's window. */
static void on_first_frame(void *context, bool painted)
{
    struct browser *browser = context;
    struct display_drawn_sign title = {0, TAB_STRIP_ROW, browser->size.width, DRAWN_DETAILED};
    browser->frame = NULL;
    if (painted) /* otherwise the start's own deadline has come */
        browser->paint =
            display_drawn_await(browser->service->keeper->guest.mux, &title, 1, on_painted, browser);
}

/* Chromium may open its first tab before or after it starts to listen. */
static void open_first_page(struct browser *browser)
{
    const struct tab *tab = page_active_tab(browser->page);
    if (!browser->prepared || browser->opened || !tab)
        return;
    browser->opened = true;
    const char *url = json_get_string(browser->service->options, "url", NULL);
    if (service_is_live(browser->service))
        browser->frame = page_drawn_await(browser->page, STEP_MS, on_first_frame, browser);
    else if (url)
        browser->load = page_load(browser->page, tab, url, become_ready, browser);
    else
        browser->first_layout = cdp_call(page_cdp(browser->page), tab->session, "Page.getLayoutMetrics", NULL,
                                         STEP_MS, on_first_layout, browser);
}

static void on_tab(void *context, enum tab_event event, const struct tab *tab)
{
    struct browser *browser = context;
    struct service *service = browser->service;
    if (event != TAB_ACTIVATED)
        return;
    json_object_set_new(service->facts, "active_tab", json_string(tab->id));
    if (service->status == SERVICE_READY)
        keeper_save(service->keeper);
    open_first_page(browser);
}

/* Only a persistent profile has session cookies to save or restore first. */
static void after_cookies(struct browser *browser, cookie_file_start *errand, profile_file_fn *next)
{
    const struct service *service = browser->service;
    if (browser_profile_is_persistent(service))
        browser->errand = errand(&service->keeper->guest, page_cdp(browser->page),
                                 json_get_string(service->facts, "profile", ""), next, browser);
    else
        next(browser, NULL);
}

static void on_prepared(void *context, const struct error *err)
{
    struct browser *browser = context;
    browser->errand = NULL;
    if (err) /* the browser is usable without */
        log_line("session cookies were lost: %s", err->message);
    browser->prepared = true;
    open_first_page(browser);
}

static void on_attached(void *context)
{
    after_cookies(context, session_cookies_restore, on_prepared);
}

static void on_attached_again(void *context)
{
    struct browser *browser = context;
    activate_tab(browser, json_get_string(browser->service->facts, "active_tab", NULL));
    become_ready(browser, NULL);
}

static struct stream *dial(void *context)
{
    const struct browser *browser = context;
    const struct service *service = browser->service;
    json_int_t port = json_get_integer(service->facts, "port", 0);
    return mux_dial(service->keeper->guest.mux, json_pack("{ss sI}", "op", "dial", "port", port));
}

static void attach(struct browser *browser, void (*attached)(void *context))
{
    const struct service *service = browser->service;
    struct page_setup setup = {.size = browser->size,
                               .windowed = service_is_live(service),
                               .dial = dial,
                               .attached = attached,
                               .lost = on_lost,
                               .context = browser};
    browser->page = page_connect(json_get_string(service->facts, "path", "/"), &setup);
    toolset_attach_page(service->keeper->computer, browser->page);
    downloads_attach(service->keeper->computer->downloads, browser->page);
    page_observe(browser->page, on_tab, browser);
    if (setup.windowed)
        browser_window_follow_tabs(browser->page);
    fail(&browser->reason, ERR_TIMEOUT, "Chromium had no page ready within %d s", STEP_MS / 1000);
    timer_start(browser->give_up, STEP_MS);
}

/* Stores the parts of ws://127.0.0.1:PORT/devtools/browser/ID. */
static int keep_endpoint(json_t *facts, const char *url, struct error *err)
{
    const char *slash = strstr(url, "/devtools/browser/");
    AUTO_FREE char *origin = xstrndup(url, slash ? (size_t)(slash - url) : 0);
    const char *colon = strrchr(origin, ':');
    int64_t port;
    if (!slash || !colon || parse_integer(colon + 1, 1, UINT16_MAX, &port, err) < 0)
        return fail(err, ERR_COMPUTER_FAILED, "Chromium gave \"%.200s\" as its debugging address", url);
    json_object_set_new(facts, "port", json_integer(port));
    json_object_set_new(facts, "path",
                        json_stringn(slash, strspn(slash, "abcdefghijklmnopqrstuvwxyz0123456789-/")));
    return 0;
}

static service_answer_fn on_launched;

static void launch(struct browser *browser, bool sandboxed)
{
    json_t *facts = browser->service->facts;
    json_object_set_new(facts, "sandboxed", json_boolean(sandboxed));
    enum chromium_window window = !service_is_live(browser->service) ? WINDOW_NONE
                                  : desktop_if_up()                  ? WINDOW_MANAGED
                                                                     : WINDOW_ALONE;
    json_t *argv = chromium_argv(&browser->chromium, json_get_string(facts, "profile", NULL), window,
                                 browser->size, sandboxed);
    /* Chromium aborts when its session bus goes, and it may outlive a desktop. */
    service_ask(browser->service,
                json_pack("{ss ss so s[{ss}] ss sb si sb s{ss}}", "op", "service_start", "name", "browser",
                          "argv", argv, "ready", "output", "DevTools listening on ", "restart", "never",
                          "nested", sandboxed, "timeout_ms", LAUNCH_MS, "wrapped", true, "env",
                          "DBUS_SESSION_BUS_ADDRESS", "disabled:"),
                STEP_MS, on_launched);
}

static void on_launched(struct service *service, json_t *result, const struct error *err)
{
    struct browser *browser = service->state;
    const char *url = json_string_value(json_array_get(json_object_get(result, "captures"), 0)) ?: "";
    struct error failure;
    if (err && chromium_could_not_nest(err) && json_get_bool(service->facts, "sandboxed")) {
        launch(browser, false);
    } else if (err) {
        failure = *err;
        chromium_explain_failure(&service->keeper->guest, &failure);
        service_fail(service, &failure);
    } else if (keep_endpoint(service->facts, url, &failure) < 0) {
        service_fail(service, &failure);
    } else {
        attach(browser, on_attached);
    }
}

static void launch_first(struct service *service)
{
    launch(service->state, true);
}

static void on_preferences_set(void *context, const struct error *err)
{
    struct browser *browser = context;
    browser->errand = NULL;
    if (err)
        service_fail(browser->service, err);
    else
        service_await_display(browser->service, launch_first);
}

static void on_found(struct service *service, json_t *found, const struct error *err)
{
    struct browser *browser = service->state;
    const struct guest_link *guest = &service->keeper->guest;
    struct error failure;
    if (err || chromium_choose(guest, service->options, found, &browser->chromium, &failure) < 0) {
        service_fail(service, err ?: &failure);
        return;
    }
    json_object_set_new(service->facts, "engine", json_string(browser->chromium.is_shell ? "shell" : "full"));
    if (service_is_live(service))
        browser->errand = preferences_enforce(guest, json_get_string(service->facts, "profile", ""),
                                              on_preferences_set, browser);
    else
        launch_first(service);
}

static void on_cleared(struct service *service, json_t *result, const struct error *err)
{
    service_ask(service, chromium_find_request(service->options), STEP_MS, on_found);
}

static struct browser *create(struct service *service)
{
    struct browser *browser = service->state = NEW(struct browser);
    browser->service = service;
    browser->size = service_size(service);
    browser->give_up = timer_new(on_give_up, browser);
    return browser;
}

static void announce_download(void *context, const char *method, json_t *params)
{
    gateway_announce_download(context, method, params);
}

static void open_downloads(struct service *service, bool resume)
{
    struct keeper *keeper = service->keeper;
    AUTO_FREE char *artifacts = store_artifacts_dir(&keeper->guest.site);
    keeper->computer->downloads = downloads_create(&(struct downloads_setup){
        .guest = &keeper->guest,
        .artifacts_dir = artifacts,
        .blocked = json_get_bool(service->options, "no_downloads"),
        .resume = resume,
        .announce = announce_download,
        .context = keeper->gateway,
        .move_in = monitor_move_artifact,
    });
}

/* The browser on a desktop has the desktop's profile and program. */
static int follow_desktop(const struct service *desktop, json_t *arguments, struct error *err)
{
    const char *profile = json_get_string(desktop->options, "profile_id", NULL);
    if (profile && (!streq(profile, json_get_string(arguments, "profile_id", profile)) ||
                    streq(json_get_string(arguments, "profile_mode", ""), "ephemeral"))) {
        fail(err, ERR_ALREADY_EXISTS, "the browser on the desktop in sandbox \"%s\" has the profile \"%s\"",
             desktop->keeper->guest.site.name, profile);
        return error_hint(err, "leave --profile-id and --profile-mode out");
    }
    AUTO_JSON json_t *inherited = json_pack("{ss* sO*}", "profile_id", profile, "program",
                                            json_object_get(desktop->options, "program"));
    return json_object_update_missing(arguments, inherited);
}

static int settle(const struct keeper *keeper, json_t *arguments, struct error *err)
{
    const struct service *desktop = desktop_if_up();
    if (!desktop && json_get_bool(arguments, "for_desktop"))
        return fail(err, ERR_UNAVAILABLE, "the desktop was stopped");
    if (!desktop && !json_get_bool(arguments, "live"))
        return 0;
    if (desktop && !service_is_up(service_find("browser")) && follow_desktop(desktop, arguments, err) < 0)
        return -1;
    if (streq(json_get_string(arguments, "engine", ""), "shell")) {
        fail(err, ERR_INVALID_ARGUMENT, "--engine shell has no window, so it cannot be live or on a desktop");
        return error_hint(err, "leave --engine out");
    }
    return display_settle_size(keeper, "browser", arguments, err);
}

static bool may_quit(const struct service *service)
{
    return service_is_live(service) && desktop_if_up();
}

static void start(struct service *service)
{
    bool live = json_get_bool(service->options, "live") || desktop_if_up();
    json_object_set_new(service->facts, "live", json_boolean(live));
    if (live)
        json_object_set_new(service->options, "engine", json_string("full"));
    open_downloads(service, false);
    struct error err;
    if (browser_profile_open(service, &err) < 0) {
        service_fail(service, &err);
        return;
    }
    create(service);
    service_ask(service, browser_profile_clearing(service), STEP_MS, on_cleared);
}

static void adopt(struct service *service)
{
    open_downloads(service, true);
    attach(create(service), on_attached_again);
}

static void close_chromium(void *context, const struct error *err)
{
    struct browser *browser = context;
    browser->errand = NULL;
    if (err)
        browser_profile_note_unsaved(browser->service, err);
    cdp_send(page_cdp(browser->page), NULL, "Browser.close", NULL);
}

static void save_and_close(void *context)
{
    after_cookies(context, session_cookies_save, close_chromium);
}

/* Downloads get the grace, and Chromium then gets it again to write its profile. */
static int64_t farewell(struct service *service, int64_t grace_ms)
{
    if (browser_profile_is_persistent(service))
        json_object_set_new(service->facts, "saving", json_true());
    int64_t closing_ms = MAX(grace_ms, CLOSING_LEAST_MS);
    if (downloads_await(service->keeper->computer->downloads, grace_ms, save_and_close, service->state))
        return grace_ms + closing_ms;
    save_and_close(service->state);
    return closing_ms;
}

static void release(struct service *service)
{
    struct browser *browser = TAKE(service->state);
    struct error why;
    service_why_ended(service, &why);
    service_hint_to_start(service, service->keeper, &why);
    gateway_set_browser(service->keeper->gateway, NULL);
    cdp_cancel(browser->first_layout);
    page_drawn_cancel(browser->frame);
    display_drawn_cancel(browser->paint);
    profile_file_cancel(browser->errand);
    load_cancel(browser->load);
    if (browser->page)
        toolset_detach_page(service->keeper->computer, &why);
    downloads_detach(service->keeper->computer->downloads);
    page_close(browser->page, &why);
    timer_destroy(browser->give_up);
    free(browser->chromium.path);
    free(browser);
}

static void on_downloads_kept(void *context, const json_t *cut_short, const struct error *unsaved)
{
    for (size_t i = 0; i < json_array_size(cut_short); i++)
        service_note_ended(context, json_string_value(json_array_get(cut_short, i)));
    if (unsaved)
        service_note_unsaved(context, unsaved);
    browser_profile_close(context);
}

static void tidy(struct service *service)
{
    struct error stuck;
    fail(&stuck, ERR_TIMEOUT, "Chromium did not close in time, and was ended");
    if (service->overstayed && browser_profile_is_persistent(service))
        browser_profile_note_unsaved(service, &stuck);
    else if (service->overstayed)
        service_note_ended(service, "Chromium, which did not close in time");
    if (!service->keeper->computer->downloads)
        open_downloads(service, true);
    downloads_finish(TAKE(service->keeper->computer->downloads), on_downloads_kept, service);
}

static void describe(struct service *service, json_t *entry)
{
    AUTO_FREE char *url = gateway_cdp_url(service->keeper->gateway);
    json_object_set_new(entry, "cdp_url", json_string(url));
    json_object_set(entry, "engine", json_object_get(service->facts, "engine"));
    if (browser_profile_is_persistent(service))
        json_object_set(entry, "profile_id", json_object_get(service->options, "profile_id"));
    if (!json_get_bool(service->facts, "sandboxed"))
        json_object_set_new(entry, "detail",
                            json_string("Chromium runs with --no-sandbox, because this host forbids nested "
                                        "user namespaces or something else that its sandbox needs"));
}

const struct service_kind browser_service = {
    .name = "browser",
    .check = check_profile_options,
    .settle = settle,
    .start = start,
    .adopt = adopt,
    .may_quit = may_quit,
    .farewell = farewell,
    .release = release,
    .tidy = tidy,
    .describe = describe,
};
