#include "confined/keeper/services/browser_program.h"

#include "confined/keeper/services/service.h"
#include "confined/proxy/egress.h"
#include "host/placement/host_program.h"
#include "host/sandbox/chromium_places.h"
#include "lib/base/text.h"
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

void chromium_explain_failure(const struct site *site, struct error *err)
{
    if (strstr(err->message, "snap install chromium"))
        fail_snap(err);
    else if (strstr(err->message, "error while loading shared libraries"))
        error_hint(err,
                   !site_provides(site, PROVIDES_HOST_PROGRAMS)
                       ? "install that library where the sandbox runs"
                       : "install that library, or run `hutch image build browser` and use that --template");
    else if (!*err->hint)
        error_hint(err, "HUTCH_CHROMIUM or --engine chooses another Chromium");
}

static int lend(const struct guest_link *guest, const char *program, char **path, struct error *err)
{
    static const struct host_program kind = {"Chromium", "HUTCH_CHROMIUM"};
    return chromium_is_snap(program) ? fail_snap(err) : host_program_lend(guest, &kind, program, path, err);
}

static int choose_named(const struct guest_link *guest, const struct args_browser_start *options,
                        const json_t *found, struct chromium *chromium, struct error *err)
{
    const char *named = options->program, *engine = options->engine, *slash = strrchr(named, '/');
    chromium->is_shell = strstr(slash ?: named, "headless") != NULL;
    if (engine && streq(engine, "shell") != chromium->is_shell) {
        fail(err, ERR_INVALID_ARGUMENT, "HUTCH_CHROMIUM names %s, which is not the %s engine", named, engine);
        return error_hint(err, "unset HUTCH_CHROMIUM, or leave out --engine");
    }
    if ((chromium->path = service_found(found, 0)))
        return 0;
    if (*named == '/' && guest->placement->lend_folder)
        return lend(guest, named, &chromium->path, err);
    fail(err, ERR_NOT_FOUND, "HUTCH_CHROMIUM names %s, which is not a program in the sandbox", named);
    return error_hint(err, "set HUTCH_CHROMIUM to the full path of a Chromium, or unset it");
}

int chromium_choose(const struct guest_link *guest, const struct args_browser_start *options,
                    const json_t *found, struct chromium *chromium, struct error *err)
{
    if (options->program)
        return choose_named(guest, options, found, chromium, err);

    const char *engine = options->engine ?: options->profile_id ? "full" : NULL;
    size_t asked = 0;
    FOR_EACH(candidate, chromium_places) {
        AUTO_FREE char *inside = candidate->where == INSIDE ? service_found(found, asked++) : NULL;
        if (engine && streq(engine, "shell") != candidate->is_shell)
            continue;
        chromium->is_shell = candidate->is_shell;
        if ((chromium->path = TAKE(inside)))
            return 0;
        bool may_lend = candidate->where != INSIDE && guest->placement->lend_folder;
        AUTO_FREE char *on_host = may_lend ? chromium_on_host(candidate) : NULL;
        if (on_host)
            return lend(guest, on_host, &chromium->path, err);
    }
    bool sees_host = runs_host_system(&guest->site);
    if (sees_host && access("/snap/bin/chromium", F_OK) == 0)
        return fail_snap(err);
    const char *package = engine && streq(engine, "full") ? "chromium" : "chromium-headless-shell";
    fail(err, ERR_NOT_FOUND, "%s is not installed", engine ? package : "Chromium");
    hint_to_install(&guest->site, package, "browser", err);
    return !sees_host ? -1 : error_hint(err, "on Debian, %s; elsewhere, " CHROMIUM_ALTERNATIVES, err->hint);
}
