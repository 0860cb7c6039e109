#include "confined/keeper/core/ca_install.h"

#include "confined/keeper/core/kits.h"
#include "confined/keeper/core/pause.h"
#include "confined/secrets/grants.h"
#include "host/placement/own_program.h"
#include "host/placement/system.h"
#include "host/secret_store/extra_cas.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "model/protocol/inside.h"

#include <sys/param.h>
#include <unistd.h>

#define BUNDLE_INSIDE INSIDE_RUNTIME "/ca-bundle.pem"
#define EXTRA_INSIDE INSIDE_RUNTIME "/extra-cas.pem"
#define IMPORTER "hutch-nss"
/* In the sandbox's folder while Chromium's database may have CAs of ours, which a later start must clear. */
#define ADDED_MARK "cas-added"

enum {
    STEP_MS = 30000
};

/* Each of these replaces the system's store. */
static const char *const bundle_variables[] = {
    "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",      "AWS_CA_BUNDLE",  "CARGO_HTTP_CAINFO",
};

static struct {
    enum ca_stage stage;
    struct keeper *keeper;
    bool just_imported;
    char *installed; /* or being installed */
    int files_left;
    bool failed;
    struct error failure;
    struct waiters waiters;
} trust = {CA_BROWSER};

static void on_imported(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    bool imported = !err && json_get_integer(result, "exit_code", -1) == 0;
    if (!keeper->stopping && !imported)
        log_line("Chromium may not trust the sandbox's CAs: %s", err ? err->message : "hutch-nss failed");
    if (imported && !trust.failed && !*trust.installed)
        unlinkat(keeper->guest.site.dir_fd, ADDED_MARK, 0);
    trust.stage = CA_BROWSER;
    if (!trust.failed)
        ca_install(keeper); /* they may have changed meanwhile */
    trust.just_imported = true;
    waiters_resume(&trust.waiters);
    trust.just_imported = false;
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
    if (!own_program_send(&keeper->guest, IMPORTER, on_importer_sent, keeper, &err))
        on_imported(keeper, NULL, &err);
}

static void on_written(void *context, json_t *result, const struct error *err)
{
    if (err) {
        trust.failed = true;
        fail(&trust.failure, ERR_UNAVAILABLE, "cannot give the sandbox its CAs: %s", err->message);
        error_hint(&trust.failure, "mend that inside, and repeat the command");
        log_line("%s", trust.failure.message);
    }
    if (--trust.files_left > 0)
        return;
    trust.stage = CA_FILES;
    import_for_browser(context);
    kits_set_up(context);
    waiters_resume(&trust.waiters);
}

static void write_inside(struct keeper *keeper, const char *path, const char *text)
{
    json_t *request = json_pack("{ss ss sI so}", "op", "file_write", "path", path, "size",
                                (json_int_t)strlen(text), "keep", json_text(text));
    struct stream *content =
        channel_lane(mux_call(keeper->guest.mux, request, STEP_MS, on_written, keeper), LANE_MAIN);
    stream_write_text(content, text);
    stream_close(content);
    trust.files_left++;
}

static bool is_current(const struct site *site, const char *wanted)
{
    if (trust.installed)
        return !trust.failed && streq(wanted, trust.installed);
    return !*wanted && faccessat(site->dir_fd, ADDED_MARK, F_OK, 0) < 0;
}

void ca_install(struct keeper *keeper)
{
    const struct site *site = &keeper->guest.site;
    AUTO_FREE char *wanted = grants_certificates(keeper->grants);
    if (keeper->stopping || keeper_paused_by(keeper) || trust.stage != CA_BROWSER || is_current(site, wanted))
        return;
    struct error err;
    if (*wanted && file_replace(site->dir_fd, ADDED_MARK, "", 0, false, &err) < 0)
        log_line("%s", err.message);
    trust.failed = false;
    trust.keeper = keeper;
    AUTO_BUF struct buf bundle = {0};
    cas_of_system(&bundle);
    buf_append_text(&bundle, wanted);
    write_inside(keeper, BUNDLE_INSIDE, buf_text(&bundle));
    write_inside(keeper, EXTRA_INSIDE, wanted);
    trust.stage = CA_NONE;
    free(trust.installed);
    trust.installed = TAKE(wanted);
}

static void pass_system_bundle(const char *variable, json_t *env)
{
    const char *path = cas_system_bundle_in(variable);
    if (path)
        json_object_set_new(env, variable, json_string(path));
}

void ca_add_variables(const struct keeper *keeper, json_t *env)
{
    static const char node[] = "NODE_EXTRA_CA_CERTS";
    AUTO_FREE char *certificates = grants_certificates(keeper->grants);
    if (*certificates) {
        FOR_EACH(name, bundle_variables)
            json_object_set_new(env, *name, json_string(BUNDLE_INSIDE));
        json_object_set_new(env, node,
                            json_string(cas_system_bundle_in(node) ? BUNDLE_INSIDE : EXTRA_INSIDE));
    } else if (!keeper->guest.placement->transport && !runs_an_image(&keeper->guest.site)) {
        /* It shows the system's bundle at the same path, so nothing need be written. */
        FOR_EACH(name, bundle_variables)
            pass_system_bundle(*name, env);
        pass_system_bundle(node, env);
    }
}

const struct error *ca_failure(void)
{
    return trust.failed ? &trust.failure : NULL;
}

bool ca_has_reached(enum ca_stage stage)
{
    return trust.stage >= stage;
}

bool ca_defer(enum ca_stage needed, struct channel *client, json_t *arguments, waiter_fn *fn, void *context)
{
    bool checks = needed == CA_CHECKED && trust.stage == CA_BROWSER && !trust.just_imported &&
                  trust.installed && *trust.installed;
    if (!checks && ca_has_reached(MIN(needed, CA_BROWSER)))
        return false;
    waiters_add(&trust.waiters, client, arguments, fn, context);
    if (checks) {
        trust.stage = CA_FILES;
        import_for_browser(trust.keeper);
    }
    return true;
}
