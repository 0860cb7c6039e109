#include "confined/keeper/services/browser_program.h"

#include "lib/base/text.h"
#include "model/chromium_places.h"
#include "model/network/destination.h"
#include "model/placement.h"

#include <unistd.h>

enum {
    TOOLBAR_HEIGHT = 87 /* with the tab strip */
};

static const char *const flags[] = {
    "--remote-debugging-port=0",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-search-engine-choice-screen",
    "--hide-crash-restore-bubble",
    "--password-store=basic",
    "--force-color-profile=srgb",
    "--mute-audio",
    "--disable-gpu", /* a sandbox has none, and looking for one slows the start */

    /* No traffic but that of pages. */
    "--allow-browser-signin=false",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-client-side-phishing-detection",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-field-trial-config",
    "--disable-sync",
    "--metrics-recording-only",
    "--no-pings",
    ("--disable-features=AimEnabled,AimServerEligibilityEnabled,AimServerRequestOnStartupEnabled,"
     "AutofillServerCommunication,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,"
     "PreconnectToSearch,Translate"),
    /* These have no off switch. Chromium refuses port 1 as unsafe, without connecting. */
    "--component-updater=url-source=http://127.0.0.1:1/",
    "--gcm-checkin-url=http://127.0.0.1:1/",
};

/* --test-type drops the bars that warn of flags and of missing API keys. */
#define ON_DISPLAY "--ozone-platform=x11", "--test-type", "--disable-infobars", "--disable-smooth-scrolling"

static const char *const *const window_flags[] = {
    /* A capture takes the next frame as it is drawn. On a display it waits until that is shown: see
       page_drawn.c. */
    [WINDOW_NONE] = (const char *const[]){"--headless", "--enable-features=CDPScreenshotNewSurface", NULL},
    [WINDOW_ALONE] = (const char *const[]){ON_DISPLAY, "--window-position=0,0", NULL},
    [WINDOW_MANAGED] = (const char *const[]){ON_DISPLAY, "--start-maximized", NULL},
};

json_t *chromium_argv(const struct chromium *chromium, const char *profile, enum chromium_window window,
                      struct size size, bool sandboxed)
{
    json_t *argv = json_pack("[o]", json_bytes(chromium->path));
    FOR_EACH(flag, flags)
        json_array_append_new(argv, json_string(*flag));
    /* Chromium never sends loopback addresses to a proxy. */
    json_array_append_new(argv, json_sprintf("--proxy-server=127.0.0.1:%d", EGRESS_PROXY_PORT));
    json_array_append_new(argv, json_sprintf("--user-data-dir=%s", profile));
    for (const char *const *flag = window_flags[window]; *flag; flag++)
        json_array_append_new(argv, json_string(*flag));
    /* Chromium takes a pixel off a window that is exactly as large as the screen. */
    int extra = window == WINDOW_ALONE;
    /* The full engine keeps room for a toolbar even when headless, and a new window's first page sees that.
     */
    int toolbar = window == WINDOW_NONE && !chromium->is_shell ? TOOLBAR_HEIGHT : 0;
    if (window != WINDOW_MANAGED)
        json_array_append_new(
            argv, json_sprintf("--window-size=%d,%d", size.width + extra, size.height + extra + toolbar));
    if (window == WINDOW_NONE)
        json_array_append_new(argv, json_sprintf("--screen-info={%dx%d}", size.width, size.height));
    if (!sandboxed)
        json_array_append_new(argv, json_string("--no-sandbox"));
    json_array_append_new(argv, json_string("about:blank"));
    return argv;
}

json_t *chromium_names(const char *named)
{
    if (named)
        return json_pack("[o]", json_bytes(named));
    json_t *names = json_array();
    FOR_EACH(place, chromium_places)
        if (place->where == INSIDE)
            json_array_append_new(names, json_string(place->pattern));
    return names;
}

static int fail_snap(struct error *err)
{
    fail(err, ERR_UNAVAILABLE, "this machine's Chromium is a snap, which cannot run in a sandbox");
    return error_hint(err, CHROMIUM_ALTERNATIVES);
}

int chromium_explain_failure(struct service *service, json_t *result, struct error *err)
{
    if (strstr(err->message, "snap install chromium"))
        return fail_snap(err);
    if (strstr(err->message, "error while loading shared libraries"))
        return error_hint(
            err, site_provides(&service->keeper->guest.site, PROVIDES_HOST_PROGRAMS)
                     ? "install that library, or run `hutch image build browser` and use that --template"
                     : "install that library where the sandbox runs");
    return *err->hint ? -1 : error_hint(err, "HUTCH_CHROMIUM or --engine chooses another Chromium");
}

static bool is_shell(const char *path)
{
    return strstr(strrchr(path, '/') ?: path, "headless");
}

static const char *engine_of(const struct args_browser_start *options)
{
    return options->engine ?: options->profile_id ? "full" : NULL;
}

static bool fits(const char *engine, bool shell)
{
    return !engine || streq(engine, "shell") == shell;
}

int chromium_choose(const struct site *site, const struct args_browser_start *options, const json_t *found,
                    struct chromium *chromium, json_t **search, struct error *err)
{
    const char *named = options->program, *engine = engine_of(options);
    size_t places = 0, asked = 0;
    bool host_comes_first = false;
    if (named && !fits(options->engine, is_shell(named))) {
        fail(err, ERR_INVALID_ARGUMENT, "HUTCH_CHROMIUM names %s, which is not the %s engine", named, engine);
        return error_hint(err, "unset HUTCH_CHROMIUM, or leave out --engine");
    }
    if (named) {
        *chromium = (struct chromium){service_found(found, 0), is_shell(named)};
        host_comes_first = !chromium->path && *named == '/';
    }
    for (; !named && !chromium->path && places < COUNT(chromium_places); places++) {
        const struct chromium_place *place = &chromium_places[places];
        AUTO_FREE char *inside = place->where == INSIDE ? service_found(found, asked++) : NULL;
        if (fits(engine, place->is_shell))
            *chromium = (struct chromium){TAKE(inside), place->is_shell};
        host_comes_first |= place->where != INSIDE;
    }
    *search = host_comes_first && site_provides(site, PROVIDES_HOST_PROGRAMS)
                  ? RECORD_JSON(monitor_program, .program = named, .engine = named ? NULL : engine,
                                .places = (int64_t)places)
                  : NULL;
    return 0;
}

int chromium_fail_missing(const struct site *site, const struct args_browser_start *options,
                          struct error *err)
{
    const char *engine = engine_of(options);
    if (options->program) {
        fail(err, ERR_NOT_FOUND, "HUTCH_CHROMIUM names %s, which is not a program in the sandbox",
             options->program);
        return error_hint(err, "set HUTCH_CHROMIUM to the full path of a Chromium, or unset it");
    }
    bool sees_host = runs_host_system(site);
    if (sees_host && access("/snap/bin/chromium", F_OK) == 0)
        return fail_snap(err);
    const char *package = fits(engine, true) ? "chromium-headless-shell" : "chromium";
    fail(err, ERR_NOT_FOUND, "%s is not installed", engine ? package : "Chromium");
    hint_to_install(site, package, "browser", err);
    return !sees_host ? -1 : error_hint(err, "on Debian, %s; elsewhere, " CHROMIUM_ALTERNATIVES, err->hint);
}
