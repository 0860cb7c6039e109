/* Creating a sandbox, or finding it, and reaching its keeper. */
#include "host/catalog/catalog.h"
#include "host/sandbox/config.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/kits.h"
#include "host/sandbox/lease.h"
#include "host/sandbox/monitor_start.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "lib/base/timespec.h"
#include "model/options/options.h"
#include "model/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    WAIT_SECONDS = 30,
    ORPHAN_MS = 5000
};

char *sandbox_make_up_name(const char *prefix)
{
    uint32_t number = 0;
    if (getrandom(&number, sizeof(number), 0) < 0)
        abort();
    return xasprintf("%s-%08x", prefix, number);
}

/* True from the beginning of a stop until the next start. */
static bool is_stopping(const struct site *site)
{
    AUTO_JSON json_t *stored = NULL;
    json_read_file(site->dir_fd, RUNTIME_FILE, RUNTIME_VERSION, &stored, IGNORE_ERROR);
    RECORD_FROM(runtime, runtime, stored);
    return runtime.stopping;
}

/* With no monitor it could store nothing, and its successor must not undo a takeover or a hand-back. */
static int end_orphaned_keeper(const struct site *site, struct error *err)
{
    AUTO_JSON json_t *answer = NULL;
    AUTO_JSON json_t *stored = NULL;
    AUTO_JSON json_t *arguments = json_pack("{ss}", "name", site->name);
    if (client_ask(site->name, "control", arguments, ORPHAN_MS, &answer, IGNORE_ERROR) < 0)
        return keeper_kill(site, err);
    bool human = streq(json_get_string(answer, "control", ""), "human");
    if (json_read_file(site->dir_fd, RUNTIME_FILE, RUNTIME_VERSION, &stored, IGNORE_ERROR) < 0)
        stored = json_pack("{si}", "version", RUNTIME_VERSION);
    if (human != json_get_bool(json_object_get(stored, "control"), "human")) {
        json_object_set_new(
            stored, "control",
            json_pack("{sb sO*}", "human", human, "returned_ms", json_object_get(answer, "handed_back_ms")));
        if (json_write_file(site->dir_fd, RUNTIME_FILE, stored, false, err) < 0)
            return -1;
    }
    return keeper_kill(site, err);
}

bool sandbox_was_stopped(const char *name)
{
    AUTO_SITE struct site site = SITE_INIT;
    struct error err;
    /* A keeper may refuse us before its monitor has stored why, but whoever stops it holds the lock. */
    if (site_open_locked(&site, name, false, WAIT_SECONDS, &err) < 0)
        return err.code == ERR_TIMEOUT;
    return is_stopping(&site);
}

static int finish_stop(const struct site *site, struct error *err)
{
    const struct placement *placement = site_placement(site, err);
    return !placement || placement->kill(site, err) < 0 ? -1 : remove_tree(site->dir_fd, RUNTIME_FILE, err);
}

static int launch_locked(const struct site *site, int lock, struct sandbox *sandbox, bool tied,
                         struct error *err)
{
    return is_stopping(site) && finish_stop(site, err) < 0 ? -1
                                                           : monitor_start(site, lock, tied, sandbox, err);
}

static int launch(const struct site *site, struct sandbox *sandbox, bool tied, struct error *err)
{
    AUTO_FD int lock = keeper_lock_take(site, WAIT_SECONDS, err);
    return lock < 0 ? -1 : launch_locked(site, lock, sandbox, tied, err);
}

void sandbox_revive(const struct site *site)
{
    struct sandbox sandbox = {.lease_fd = -1};
    const struct placement *placement = site_placement(site, IGNORE_ERROR);
    if (site_provides(site, PROVIDES_QUICK_CALLS) && !keeper_is_alive(site) && placement->is_running(site) &&
        !is_stopping(site) && launch(site, &sandbox, false, IGNORE_ERROR) == 0)
        mux_destroy(sandbox.keeper);
}

static int check_placement(const struct site *site, struct error *err)
{
    struct site planned = *site;
    planned.dir_fd = -1;
    const struct placement *placement = site_placement(site, err);
    return placement ? placement->check(&planned, err) : -1;
}

/* Refuses a new configuration that cannot work, and clears its folder. */
static int prepare(const struct site *site, bool name_was_chosen, struct error *err)
{
    const struct placement *placement = site_placement(site, err);
    if (!placement || check_placement(site, err) < 0)
        return -1;
    /* An interrupted removal may have left processes and files under a name that the user chose. */
    if (name_was_chosen &&
        (keeper_kill(site, err) < 0 || placement->kill(site, err) < 0 || site_erase(site, true, err) < 0))
        return -1;
    return 0;
}

/* From here on the sandbox exists. */
static int establish(const struct site *site, struct error *err)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now); /* the clock of files' times */
    struct config changed = *site->settings;
    changed.created_ms = timespec_ms(now);
    site_amend(site, &changed);
    if (!changed.throwaway && store_make_artifacts_dir(site, err) < 0)
        return -1;
    return json_write_file(site->dir_fd, CONFIG_FILE, site->stored, !changed.throwaway, err);
}

/* Returns a descriptor that keeps the image's layers until the configuration, which names them, is stored. */
static int adopt_image(const struct site *site, struct error *err)
{
    AUTO_RECORD struct catalog_entry record = {0};
    AUTO_FD int hold = catalog_hold(site->state_root, err);
    if (hold < 0 || catalog_load(site->state_root, site->settings->template, &record, err) < 0)
        return -1;
    struct image_config image = catalog_image(&record);
    struct config changed = *site->settings;
    changed.image = &image;
    site_amend(site, &changed);
    return take_fd(&hold);
}

/* Gives `site` the whole configuration of a new sandbox. *image_fd is as from adopt_image(), or stays -1. */
static int configure(struct site *site, const struct sandbox_wish *wish, json_t *wanted, int *image_fd,
                     struct kit_plan *kits, struct error *err)
{
    RECORD_FROM(args_sandbox_options, options, wish->options);
    if (options.keep_work && !options.lease_ms)
        return fail(err, ERR_INVALID_ARGUMENT, "keep_work is for the end of a lease, so it needs lease_ms");
    AUTO_JSON json_t *stored = config_complete(site->name, wanted);
    json_object_update(stored, wish->fixed);
    if (site_configure(site, stored, err) < 0)
        return -1;
    struct config changed = *site->settings;
    changed.throwaway = wish->throwaway || options.spare;
    changed.keep_work |= wish->tied;
    changed.made_for = wish->made_for;
    AUTO_STRV char **shared = json_to_strv(wish->secrets);
    AUTO_STRV char **secrets = strv_join((const char *const *)shared, changed.secrets);
    changed.secrets = *secrets ? (const char *const *)secrets : NULL;
    site_amend(site, &changed);
    if (site_provides(site, PROVIDES_IMAGES) && !streq(site->settings->template, "host") &&
        (*image_fd = adopt_image(site, err)) < 0)
        return -1;
    return kits_add(site, &options, kits, err) ?: config_check_variables(site->settings, err);
}

static int create(struct site *site, const struct sandbox_wish *wish, json_t *wanted, struct error *err)
{
    AUTO_FD int image = -1;
    AUTO_KIT_PLAN struct kit_plan kits = {0};
    if (configure(site, wish, wanted, &image, &kits, err) < 0 || prepare(site, wish->name != NULL, err) < 0 ||
        (wish->amend && wish->amend(site, &kits, wish->context, err) < 0) || kits_store(site, &kits, err) < 0)
        return -1;
    return establish(site, err);
}

static int check_absent(const struct site *site, struct error *err)
{
    if (faccessat(site->dir_fd, CONFIG_FILE, F_OK, 0) < 0)
        return 0;
    fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" already exists", site->name);
    return error_hint(err, "choose another name");
}

/* A lease with keep_work is a default that nobody chose, so it need not hold for a sandbox that exists. */
static int check_same_lease(const struct site *site, const struct args_sandbox_options *options,
                            struct error *err)
{
    if (!options->lease_ms || options->keep_work ||
        (options->lease_ms == site->settings->lease_ms && !site->settings->keep_work))
        return 0;
    fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" exists, and was not made with that lease_ms", site->name);
    return error_hint(err, "leave lease_ms out, or choose another name");
}

static int check_existing(const struct site *site, const struct sandbox_wish *wish, const json_t *wanted,
                          struct error *err)
{
    const char *key;
    json_t *value;
    RECORD_FROM(args_sandbox_options, options, wish->options);
    if ((options.must_be_new && check_absent(site, err) < 0) || check_same_lease(site, &options, err) < 0)
        return -1;
    json_object_foreach(wish->fixed, key, value) {
        if (!json_equal(value, json_object_get(site->stored, key))) {
            fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" exists, and was not made for this %s", site->name,
                 key);
            return error_hint(err,
                              "`hutch fork %s NEW` saves its files under another name, after which it can go",
                              site->name);
        }
    }
    return config_satisfies(site, wanted, err) ?: kits_satisfy(site, &options, err);
}

int sandbox_check(const struct sandbox_wish *wish, bool anew, struct error *err)
{
    AUTO_JSON json_t *wanted = NULL;
    AUTO_SITE struct site site = SITE_INIT;
    if (config_from_options(wish->options, &wanted, err) < 0)
        return -1;
    if (site_open(&site, wish->name, false, err) == 0 && (anew || site_load(&site, err) == 0)) {
        if (!anew)
            return check_existing(&site, wish, wanted, err);
    } else if (err->code != ERR_NOT_FOUND) {
        return -1;
    }
    AUTO_FD int image = -1;
    AUTO_KIT_PLAN struct kit_plan kits = {0};
    return configure(&site, wish, wanted, &image, &kits, err) ?: check_placement(&site, err);
}

/*
 * Connects to a sandbox that exists. Whoever asks for one by name claims it, so that neither the stop of the
 * service nor the end of the client that it was made for ends it. While a monitor lives, only that stores.
 */
static int resume(struct site *site, struct sandbox *sandbox, const struct sandbox_wish *wish,
                  const json_t *wanted, struct error *err)
{
    /* A new monitor and keeper take up the guest of one that has lost its monitor. */
    if (keeper_is_orphaned(site) && !is_stopping(site) && end_orphaned_keeper(site, err) < 0)
        return -1;
    if (keeper_is_alive(site) && !is_stopping(site))
        sandbox->keeper = client_connect_site(site, err);
    /* One that is stopping to be kept counts as such only once its keeper has gone. */
    AUTO_FD int lock = sandbox->keeper ? -1 : keeper_lock_take(site, WAIT_SECONDS, err);
    if (!sandbox->keeper && (lock < 0 || site_load(site, err) < 0))
        return -1;
    const struct config *config = site->settings;
    bool claims = config->kept || (config->made_for && !wish->made_for) ||
                  (config->keep_work && (!config->lease_ms || (lock >= 0 && lease_is_over(site))));
    if (lock >= 0)
        return claims && site_claim(site, wanted, err) < 0 ? -1
                                                           : launch_locked(site, lock, sandbox, false, err);
    if (!claims)
        return 0;
    return client_ask(site->name, "claim", NULL, WAIT_SECONDS * 1000L, NULL, err);
}

static int acquire(struct sandbox *sandbox, const struct sandbox_wish *wish, struct error *err)
{
    AUTO_JSON json_t *wanted = NULL;
    AUTO_SITE struct site site = SITE_INIT;
    RECORD_FROM(args_sandbox_options, options, wish->options);
    bool must_exist = wish->existing || options.must_exist;
    if (config_from_options(wish->options, &wanted, err) < 0 ||
        site_open_locked(&site, sandbox->name, !must_exist, WAIT_SECONDS, err) < 0)
        return -1;

    if (site_load(&site, err) == 0) {
        if (!wish->name || wish->tied)
            return fail(err, ERR_ALREADY_EXISTS, "the made-up name \"%s\" is taken: try again", site.name);
        return check_existing(&site, wish, wanted, err) ?: resume(&site, sandbox, wish, wanted, err);
    }
    if (err->code != ERR_NOT_FOUND || must_exist)
        return -1;

    sandbox->created = true;
    sandbox->throwaway = wish->throwaway;
    if (create(&site, wish, wanted, err) == 0 &&
        launch(&site, sandbox, wish->throwaway || wish->tied, err) == 0) {
        if (wish->announce_kits)
            wish->announce_kits(site.settings);
        return 0;
    }
    site_erase_but_secrets(&site, IGNORE_ERROR);
    return -1;
}

int sandbox_acquire(struct sandbox *sandbox, const struct sandbox_wish *wish, struct error *err)
{
    *sandbox = (struct sandbox){.name = wish->name ? xstrdup(wish->name) : sandbox_make_up_name(wish->prefix),
                                .lease_fd = -1};
    if (acquire(sandbox, wish, err) == 0)
        return 0;
    mux_destroy(TAKE(sandbox->keeper));
    free(TAKE(sandbox->name));
    return -1;
}

int sandbox_check_absent(const char *name, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_open(&site, name, false, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    return check_absent(&site, err);
}

int sandbox_create_copy(struct sandbox *sandbox, const char *name, const struct sandbox_copy *copy,
                        struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_open_locked(&site, name, true, WAIT_SECONDS, err) < 0 || check_absent(&site, err) < 0)
        return -1;
    const struct config *source = copy->settings;
    AUTO_JSON json_t *inherited = config_select(source, OPTION_TO_FORK);
    AUTO_JSON json_t *stored = config_complete(name, inherited);
    site_configure(&site, stored, NULL);
    struct config changed = *site.settings;
    changed.forked_repository = source->repository ?: source->forked_repository;
    changed.lease_ms = copy->lease_ms;
    site_amend(&site, &changed);

    *sandbox = (struct sandbox){.created = true, .lease_fd = -1};
    if (prepare(&site, true, err) < 0 || copy->fill(&site, copy->context, err) < 0 ||
        establish(&site, err) < 0 || launch(&site, sandbox, false, err) < 0) {
        site_erase_but_secrets(&site, IGNORE_ERROR);
        return -1;
    }
    sandbox->name = xstrdup(name);
    return 0;
}

static bool was_claimed(const char *name)
{
    AUTO_SITE struct site site = SITE_INIT;
    return site_read(&site, name, IGNORE_ERROR) == 0 && !site.settings->keep_work;
}

void sandbox_release(struct sandbox *sandbox)
{
    mux_destroy(TAKE(sandbox->keeper));
    bool is_ours = sandbox->lease_fd >= 0;
    close_fd(&sandbox->lease_fd);
    if (is_ours && (sandbox->throwaway || !was_claimed(sandbox->name))) {
        AUTO_FD int monitor = pidfd_open(sandbox->monitor, 0);
        int status = -1;
        bool monitor_has_ended = TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = monitor, .events = POLLIN}, 1,
                                                         WAIT_SECONDS * 1000)) > 0;
        if (monitor_has_ended)
            waitpid(sandbox->monitor, &status, 0);
        if (status != 0 && sandbox->throwaway)
            sandbox_remove(sandbox->name, true, IGNORE_ERROR);
        else if (status != 0 && monitor_has_ended)
            sandbox_stop(sandbox->name, IGNORE_ERROR);
    }
    free(TAKE(sandbox->name));
}
