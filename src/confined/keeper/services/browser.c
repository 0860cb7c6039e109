/*
 * A start goes: get a profile, find a Chromium, ask whether its sandbox can work, run it, attach the page
 * driver, load the first page. A respawned keeper only attaches, from the facts that the first one stored.
 */
#include "confined/gateway/gateway.h"
#include "confined/keeper/services/browser_profile.h"
#include "confined/keeper/services/browser_program.h"
#include "confined/keeper/services/display_drawn.h"
#include "confined/keeper/services/rows.h"
#include "confined/tools/browser/downloads.h"
#include "confined/tools/browser/page_drawn.h"
#include "confined/tools/browser/page_load.h"
#include "confined/tools/core/toolset.h"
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

static struct service *const self = &browser_service;
static struct args_browser_start options;
static struct browser_facts facts;

/* From `start` or `adopt` until `release`. */
static struct browser {
    struct chromium chromium;
    struct page *page;
    struct load *load;
    struct cdp_call *first_layout;
    struct page_drawn *page_drawing;
    struct display_drawn *window_drawing;
    struct profile_work work;
    bool prepared, opened, lost;
    struct timer *give_up;
    struct error reason; /* for giving up */
} browser;

static void on_give_up(void *context)
{
    service_fail(self, &browser.reason);
}

static void on_lost(void *context, const struct error *why)
{
    browser.lost = true;
    fail(&browser.reason, ERR_COMPUTER_FAILED, "lost the connection to Chromium: %s", why->message);
    timer_start(browser.give_up, CAUSE_MS);
}

static void activate_tab(void *context, const char *id)
{
    const struct tab *tab = page_find_tab(browser.page, id);
    if (tab)
        page_activate(browser.page, tab);
}

static void become_ready(void *context, const struct error *err)
{
    browser.load = NULL;
    if (browser.lost)
        return;
    timer_stop(browser.give_up);
    if (err) {
        service_fail(self, err);
        return;
    }
    gateway_set_browser(self->keeper->gateway,
                        &(struct gateway_browser){.port = (int)facts.port,
                                                  .path = facts.path,
                                                  .downloads_blocked = options.no_downloads,
                                                  .activated = activate_tab});
    service_ready(self);
}

static void on_first_layout(void *context, json_t *result, const struct error *err)
{
    browser.first_layout = NULL;
    become_ready(NULL, err);
}

/* A page that is busy in a script has loaded all the same, and a screenshot says that it draws nothing. */
static void on_page_shown(void *context, bool drawn)
{
    browser.page_drawing = NULL;
    page_showing(browser.page)->stalled = false;
    become_ready(NULL, NULL);
}

static void on_loaded_on_display(void *context, const struct error *err)
{
    const struct tab *tab = page_active_tab(browser.page);
    browser.load = NULL;
    if (err) {
        become_ready(NULL, err);
        return;
    }
    /* This takes the focus from the address bar, which would send what is typed to a search engine. */
    if (tab)
        page_activate(browser.page, tab);
    browser.page_drawing = page_drawn_await(browser.page, PAGE_DRAWN_MS, on_page_shown, NULL);
}

static void on_window_drawn(void *context)
{
    const struct tab *tab = page_active_tab(browser.page);
    browser.window_drawing = NULL;
    if (options.url && tab)
        browser.load = page_load(browser.page, tab, options.url, on_loaded_on_display, NULL);
    else
        become_ready(NULL, NULL);
}

/* The page has been drawn, so what shows at the top of the display is no other program's window. */
static void on_first_drawn(void *context, bool drawn)
{
    struct display_drawn_sign title = {0, TAB_STRIP_ROW, display_size(self).width, DRAWN_DETAILED};
    browser.page_drawing = NULL;
    if (drawn) /* otherwise the start's own deadline has come */
        browser.window_drawing =
            display_drawn_await(self->keeper->guest.mux, &title, 1, on_window_drawn, NULL);
}

/* Chromium may open its first tab before or after it starts to listen. */
static void open_first_page(void)
{
    const struct tab *tab = page_active_tab(browser.page);
    if (!browser.prepared || browser.opened || !tab)
        return;
    browser.opened = true;
    if (self->live)
        browser.page_drawing = page_drawn_await(browser.page, STEP_MS, on_first_drawn, NULL);
    else if (options.url)
        browser.load = page_load(browser.page, tab, options.url, become_ready, NULL);
    else
        browser.first_layout = cdp_call(page_cdp(browser.page), tab->session, "Page.getLayoutMetrics", NULL,
                                        STEP_MS, on_first_layout, NULL);
}

static void on_tab(void *context, enum tab_event event, const struct tab *tab)
{
    static char *active; /* the facts' own memory would grow with each change of tab */
    if (event != TAB_ACTIVATED)
        return;
    free(active);
    facts.active_tab = active = xstrdup(tab->id);
    if (self->state == SERVICE_READY)
        service_save(self);
    open_first_page();
}

static void work_on_profile(void (*begin)(struct profile_work *work), void (*done)(const struct error *err))
{
    profile_work_cancel(&browser.work);
    browser.work = (struct profile_work){self->keeper, facts.profile,
                                         browser.page ? page_cdp(browser.page) : NULL, done};
    begin(&browser.work);
}

static void on_prepared(const struct error *err)
{
    if (err) /* the browser is usable without */
        log_line("session cookies were lost: %s", err->message);
    browser.prepared = true;
    open_first_page();
}

static void on_attached(void *context)
{
    if (options.profile_id) /* only a persistent profile has session cookies to save and restore */
        work_on_profile(profile_restore_cookies, on_prepared);
    else
        on_prepared(NULL);
}

static void on_attached_again(void *context)
{
    activate_tab(NULL, facts.active_tab);
    become_ready(NULL, NULL);
}

static struct stream *dial(void *context)
{
    return mux_dial(self->keeper->guest.mux, GUEST_REQUEST(dial, .port = facts.port));
}

static void attach(loop_fn *attached)
{
    struct page_setup setup = {.size = display_size(self),
                               .windowed = self->live,
                               .dial = dial,
                               .attached = attached,
                               .lost = on_lost};
    browser.page = page_connect(facts.path, &setup);
    toolset_attach_page(self->keeper->computer, browser.page);
    downloads_attach(self->keeper->computer->downloads, browser.page);
    page_observe(browser.page, on_tab, NULL);
    if (self->live)
        browser_window_follow_tabs(browser.page);
    fail(&browser.reason, ERR_TIMEOUT, "Chromium had no page ready within %d s", STEP_MS / 1000);
    browser.give_up = timer_after(STEP_MS, on_give_up, NULL);
}

/* Stores the parts of ws://127.0.0.1:PORT/devtools/browser/ID. */
static int on_launched(struct service *service, json_t *result, struct error *err)
{
    RECORD_FROM(guest_service, started, result);
    const char *url = (started.captures ? *started.captures : NULL) ?: "",
               *slash = strstr(url, "/devtools/browser/");
    AUTO_FREE char *origin = xstrndup(url, slash ? (size_t)(slash - url) : 0);
    const char *colon = strrchr(origin, ':');
    if (!slash || !colon || parse_integer(colon + 1, 1, UINT16_MAX, &facts.port, err) < 0)
        return fail(err, ERR_COMPUTER_FAILED, "Chromium gave \"%.200s\" as its debugging address", url);
    AUTO_FREE char *path = xstrndup(slash, strspn(slash, "abcdefghijklmnopqrstuvwxyz0123456789-/"));
    facts.path = record_copy_text(&facts, path);
    attach(on_attached);
    return 0;
}

static int launch(struct service *service, json_t *result, struct error *err)
{
    enum chromium_window window = !self->live                       ? WINDOW_NONE
                                  : service_is_up(&desktop_service) ? WINDOW_MANAGED
                                                                    : WINDOW_ALONE;
    /* Chromium aborts when its session bus goes, and it may outlive a desktop. */
    AUTO_JSON json_t *env = json_pack("{ss}", "DBUS_SESSION_BUS_ADDRESS", "disabled:");
    json_t *request = GUEST_REQUEST(
        service_start, .name = self->name, .env = env, .nested = facts.sandboxed, .wrapped = true,
        .ready = GUEST_CHECKS({.output = "DevTools listening on "}), .timeout_ms = LAUNCH_MS);
    json_object_set_new(
        request, "argv",
        chromium_argv(&browser.chromium, facts.profile, window, display_size(self), facts.sandboxed));
    return service_ask(self, request, STEP_MS, on_launched, chromium_explain_failure);
}

static void on_preferences_set(const struct error *err)
{
    if (err)
        service_fail(self, err);
    else
        service_await_base(self, launch);
}

/*
 * Only the guest's word that Chromium's own sandbox cannot work turns that off. A probe that failed does not,
 * nor does anything that Chromium prints, as a page or a workload may have a say in both.
 */
static int on_nesting_tried(struct service *service, json_t *result, struct error *err)
{
    const char *obstacle = json_get_string(result, "obstacle", NULL);
    facts.sandboxed = !obstacle;
    if (obstacle)
        log_line("Chromium runs with --no-sandbox: %.300s", obstacle);
    if (!self->live)
        return launch(self, NULL, err);
    work_on_profile(profile_enforce_preferences, on_preferences_set);
    return 0;
}

static int on_chosen(struct service *service, json_t *result, struct error *err)
{
    RECORD_FROM(monitor_mount, mount, result);
    if (mount.path) {
        free(browser.chromium.path);
        browser.chromium = (struct chromium){xstrdup(mount.path), mount.is_shell};
    }
    if (!browser.chromium.path)
        return chromium_fail_missing(&self->keeper->guest.site, &options, err);
    facts.engine = browser.chromium.is_shell ? "shell" : "full";
    return service_ask(self, guest_request("try_nesting", json_object()), STEP_MS, on_nesting_tried,
                       on_nesting_tried);
}

static int on_found(struct service *service, json_t *result, struct error *err)
{
    json_t *search;
    if (chromium_choose(&self->keeper->guest.site, &options, result, &browser.chromium, &search, err) < 0)
        return -1;
    return search ? service_ask_monitor(self, "lend_chromium", search, on_chosen)
                  : on_chosen(self, NULL, err);
}

static int find_chromium(struct service *service, json_t *result, struct error *err)
{
    return service_find(self, chromium_names(options.program), on_found);
}

static int clear_profile(struct service *service, json_t *result, struct error *err)
{
    json_t *request = browser_profile_take(self, result, err);
    return request ? service_ask(self, request, STEP_MS, find_chromium, find_chromium) : -1;
}

static void open_downloads(bool resume)
{
    struct keeper *keeper = self->keeper;
    keeper->computer->downloads = downloads_create(&(struct downloads_setup){
        .guest = &keeper->guest,
        .artifacts_dir = monitor_startup()->artifacts,
        .blocked = options.no_downloads,
        .resume = resume,
        .announce = gateway_announce_download,
        .context = keeper->gateway,
    });
}

/* The browser on a desktop has the desktop's profile and program. */
static int follow_desktop(const struct args_browser_start *wanted, json_t *arguments, struct error *err)
{
    const struct args_desktop_start *desktop = desktop_service.options.value;
    const char *profile = desktop->profile_id;
    if (profile &&
        (!streq(profile, wanted->profile_id ?: profile) || streq(wanted->profile_mode ?: "", "ephemeral"))) {
        fail(err, ERR_ALREADY_EXISTS, "the browser on the desktop in sandbox \"%s\" has the profile \"%s\"",
             self->keeper->guest.site.name, profile);
        return error_hint(err, "leave --profile-id and --profile-mode out");
    }
    return json_object_update_missing_new(
        arguments, RECORD_JSON(args_browser_start, .profile_id = profile, .program = desktop->program));
}

static int settle(json_t *arguments, const char **use, struct error *err)
{
    RECORD_FROM(args_browser_start, wanted, arguments);
    bool on_desktop = service_is_up(&desktop_service);
    if (check_profile_options(arguments, err) < 0)
        return -1;
    if (!on_desktop && wanted.for_desktop)
        return fail(err, ERR_UNAVAILABLE, "the desktop was stopped");
    if (!on_desktop && !wanted.live)
        return 0;
    if (on_desktop && !service_is_up(self) && follow_desktop(&wanted, arguments, err) < 0)
        return -1;
    if (streq(wanted.engine ?: "", "shell")) {
        fail(err, ERR_INVALID_ARGUMENT, "--engine shell has no window, so it cannot be live or on a desktop");
        return error_hint(err, "leave --engine out");
    }
    json_object_set_new(arguments, "engine", json_string("full"));
    if (wanted.for_desktop)
        *use = desktop_service.name;
    return display_settle_size(&desktop_service, arguments, err);
}

static bool may_quit(const struct service *service)
{
    return self->live && service_is_up(&desktop_service);
}

static int start(struct service *service, json_t *result, struct error *err)
{
    self->live = options.live || service_is_up(&desktop_service);
    open_downloads(false);
    if (!options.profile_id)
        return clear_profile(self, NULL, err);
    return service_ask_monitor(self, "open_profile", RECORD_JSON(monitor_name, .name = options.profile_id),
                               clear_profile);
}

static int adopt(struct service *service, json_t *result, struct error *err)
{
    open_downloads(true);
    attach(on_attached_again);
    return 0;
}

static void close_chromium(const struct error *err)
{
    if (err)
        browser_profile_note_unsaved(self, err);
    cdp_send(page_cdp(browser.page), NULL, "Browser.close", NULL);
}

static void save_and_close(void *context)
{
    if (options.profile_id)
        work_on_profile(profile_save_cookies, close_chromium);
    else
        close_chromium(NULL);
}

/* Downloads get the grace, and Chromium then gets it again to write its profile. */
static int64_t farewell(struct service *service, int64_t grace_ms)
{
    facts.saving = options.profile_id != NULL;
    int64_t closing_ms = MAX(grace_ms, CLOSING_LEAST_MS);
    if (downloads_await(self->keeper->computer->downloads, grace_ms, save_and_close, NULL))
        return grace_ms + closing_ms;
    save_and_close(NULL);
    return closing_ms;
}

static void release(struct service *service)
{
    struct error why;
    service_why_ended(self, &why);
    service_hint_to_start(self, &why);
    gateway_set_browser(self->keeper->gateway, NULL);
    cdp_cancel(browser.first_layout);
    page_drawn_cancel(browser.page_drawing);
    display_drawn_cancel(browser.window_drawing);
    profile_work_cancel(&browser.work);
    load_cancel(browser.load);
    if (browser.page)
        toolset_detach_page(self->keeper->computer, &why);
    downloads_detach(self->keeper->computer->downloads);
    page_close(browser.page, &why);
    timer_destroy(browser.give_up);
    free(browser.chromium.path);
    browser = (struct browser){0};
}

static void on_downloads_kept(void *context, const json_t *cut_short, const struct error *unsaved)
{
    for (size_t i = 0; i < json_array_size(cut_short); i++)
        service_note_ended(self, json_string_value(json_array_get(cut_short, i)));
    if (unsaved)
        service_note_unsaved(self, unsaved);
    browser_profile_close(self);
}

static void tidy(struct service *service)
{
    if (self->overstayed && options.profile_id)
        browser_profile_note_unsaved(self,
                                     FAILURE(ERR_TIMEOUT, "Chromium did not close in time, and was ended"));
    else if (self->overstayed)
        service_note_ended(self, "Chromium, which did not close in time");
    if (!self->keeper->computer->downloads)
        open_downloads(true);
    downloads_finish(TAKE(self->keeper->computer->downloads), on_downloads_kept, NULL);
}

static void describe(const struct service *service, struct service_status *entry)
{
    AUTO_FREE char *url = gateway_cdp_url(self->keeper->gateway);
    entry->cdp_url = record_copy_text(entry, url);
    entry->engine = facts.engine;
    entry->profile_id = options.profile_id;
    if (!facts.sandboxed)
        entry->detail =
            "Chromium runs with --no-sandbox, because this host forbids nested user namespaces or "
            "something else that its sandbox needs";
}

struct service browser_service = {
    .name = "browser",
    .start_operation = "browser_start",
    .stop_operation = "browser_stop",
    .stands_on = &display_service,
    .companion = &recorder_service,
    .options = {&args_browser_start_record, &options},
    .facts = {&browser_facts_record, &facts},
    .program_variable = "HUTCH_CHROMIUM",
    .settle = settle,
    .start = start,
    .adopt = adopt,
    .may_quit = may_quit,
    .farewell = farewell,
    .release = release,
    .tidy = tidy,
    .describe = describe,
};
