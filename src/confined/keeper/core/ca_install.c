#include "confined/keeper/core/ca_install.h"

#include "confined/link/monitor.h"
#include "confined/link/own_program.h"
#include "confined/proxy/grants.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/io/waiters.h"
#include "model/placement.h"
#include "model/protocol/guest_files.h"
#include "model/protocol/inside.h"

#define BUNDLE_INSIDE INSIDE_RUNTIME "/ca-bundle.pem"
#define EXTRA_INSIDE INSIDE_RUNTIME "/extra-cas.pem"
#define IMPORTER "hutch-nss"

enum {
    STEP_MS = 30000
};

static struct {
    char *installed; /* or being installed */
    int files_left;
    bool failed; /* the next ca_install() tries again */
    struct error failure;
    struct waiters waiters;
} cas;

static bool is_under_way(const struct keeper *keeper)
{
    return !lifecycle_has(&keeper->life, PHASE_CA_BROWSER);
}

void ca_reply_when_installed(void *keeper, struct channel *client, json_t *unused)
{
    if (is_under_way(keeper))
        waiters_add(&cas.waiters, client, NULL, ca_reply_when_installed, keeper);
    else
        channel_answer(client, NULL, cas.failed ? &cas.failure : NULL);
}

static void on_imported(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    RECORD_FROM(guest_exit, importer, result);
    bool imported = importer.exit_code == 0;
    if (!keeper_is_stopping(keeper) && !imported)
        log_line("Chromium may not trust the sandbox's CAs: %s", err ? err->message : "hutch-nss failed");
    if (imported && !cas.failed && !*cas.installed)
        monitor_store(STORED_CAS_MARK, NULL, false, NULL, NULL);
    lifecycle_reach(&keeper->life, PHASE_CA_BROWSER);
    if (!cas.failed)
        ca_install(keeper); /* they may have changed meanwhile */
    waiters_resume(&cas.waiters);
}

static void on_importer_sent(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    if (err)
        on_imported(keeper, NULL, err);
    else
        mux_call(keeper->guest.mux, own_program_request(IMPORTER, EXTRA_INSIDE), STEP_MS, on_imported,
                 keeper);
}

static void import_for_browser(struct keeper *keeper)
{
    struct error err;
    lifecycle_hold(&keeper->life, PHASE_CA_BROWSER);
    if (!own_program_send(&keeper->guest, IMPORTER, on_importer_sent, keeper, &err))
        on_imported(keeper, NULL, &err);
}

static void on_written(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    if (err) {
        cas.failed = true;
        fail(&cas.failure, ERR_UNAVAILABLE, "cannot give the sandbox its CAs: %s", err->message);
        error_hint(&cas.failure, "fix that inside, and repeat the command");
        log_line("%s", cas.failure.message);
    }
    if (--cas.files_left > 0)
        return;
    lifecycle_reach(&keeper->life, PHASE_CA_FILES);
    import_for_browser(keeper);
}

static void write_inside(struct keeper *keeper, const char *path, const char *text)
{
    json_t *request =
        GUEST_FILE_REQUEST("file_write", .path = path, .size = (int64_t)strlen(text), .keep = text);
    struct stream *content =
        channel_lane(mux_call(keeper->guest.mux, request, STEP_MS, on_written, keeper), LANE_MAIN);
    stream_write_text(content, text);
    stream_close(content);
    cas.files_left++;
}

/* The mark is stored while Chromium's database may have CAs of ours, which a later start must clear. */
static bool is_current(const char *wanted)
{
    if (cas.installed)
        return !cas.failed && streq(wanted, cas.installed);
    return !*wanted && !monitor_recall(STORED_CAS_MARK);
}

void ca_install(struct keeper *keeper)
{
    if (keeper_is_stopping(keeper) || keeper_paused_by(keeper) || is_under_way(keeper))
        return;
    const char *wanted = keeper->grants->view.certificates; /* a sandbox that failed to open has no grants */
    if (is_current(wanted))
        return;
    if (*wanted)
        monitor_store(STORED_CAS_MARK, json_object(), false, NULL, NULL);
    cas.failed = false;
    AUTO_FREE char *bundle = xasprintf("%s%s", keeper->grants->view.system_cas, wanted);
    write_inside(keeper, BUNDLE_INSIDE, bundle);
    write_inside(keeper, EXTRA_INSIDE, wanted);
    lifecycle_hold(&keeper->life, PHASE_CA_FILES);
    lifecycle_hold(&keeper->life, PHASE_CA_BROWSER);
    free(cas.installed);
    cas.installed = xstrdup(wanted);
}

void ca_add_variables(const struct keeper *keeper, json_t *env)
{
    static const char *const bundle_variables[] = {CA_BUNDLE_VARIABLES};
    const struct secrets_view *view = &keeper->grants->view;
    if (*view->certificates) {
        FOR_EACH(name, bundle_variables)
            json_object_set_new(env, *name, json_string(BUNDLE_INSIDE));
        bool had_system = json_object_get(view->system_bundles, CA_EXTRA_VARIABLE);
        json_object_set_new(env, CA_EXTRA_VARIABLE, json_string(had_system ? BUNDLE_INSIDE : EXTRA_INSIDE));
    } else if (runs_host_system(&keeper->guest.site)) {
        /* It shows the system's bundle at the same path, so nothing need be written. */
        json_object_update(env, view->system_bundles);
    }
}

void ca_recheck(struct keeper *keeper)
{
    if (!is_under_way(keeper) && cas.installed && *cas.installed)
        import_for_browser(keeper);
}
