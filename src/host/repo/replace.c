/*
 * The new sandbox is built beside the old one, which runs on meanwhile. Only when it is whole are the old
 * one's processes ended, so that nothing writes there while its work is checked again and its home is read.
 */
#include "host/repo/replace.h"

#include "host/cmdline/starting.h"
#include "host/repo/inherit.h"
#include "host/repo/tree.h"
#include "host/repo/work.h"
#include "host/sandbox/bridges.h"
#include "host/sandbox/store.h"
#include "host/secret_store/store.h"
#include "lib/base/text.h"
#include "model/status.h"

#include <errno.h>
#include <unistd.h>

/* Kits may need them. They are kept by name, so the originals pass to the new sandbox with the swap. */
static int copy_own_secrets(const struct site *old, const char *name, struct error *err)
{
    AUTO_JSON json_t *ids = secret_ids(old->state_root, old->name);
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        AUTO_RECORD struct secret secret = {0};
        if (secret_load(old->state_root, old->name, id, &secret, err) < 0 ||
            secret_save(old->state_root, name, id, &secret, err) < 0)
            return -1;
    }
    return 0;
}

static void note_kits(struct repo_settings *settings, const json_t *kits)
{
    const char **paths = record_allocate(settings, (json_array_size(kits) + 1) * sizeof(*paths));
    settings->kits = paths;
    for (size_t i = 0; i < json_array_size(kits); i++) {
        RECORD_FROM(kit_config, kit, json_array_get(kits, i));
        if (kit.path)
            *paths++ = record_copy_text(settings, kit.path);
    }
}

/* With the old identity, the placeholders and the CA that programs have stored in the home stay valid. */
static int amend(const struct site *site, struct kit_plan *kits, void *context, struct error *err)
{
    const struct replacement *self = context;
    if (inherit_kits(self->old, self->plan->kept, site, self->plan->asked.allow, kits, err) < 0)
        return -1;
    note_kits(self->repo->settings, kits->kits);
    self->repo->settings->restricted = inherit_is_restricted(&site->settings->network);
    if (linkat(self->old->dir_fd, IDENTITY_FILE, site->dir_fd, IDENTITY_FILE, 0) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot copy " IDENTITY_FILE);
    return bridges_write(site, self->plan->bridges, err);
}

static int await_start(const struct sandbox *sandbox, struct error *err)
{
    AUTO_JSON json_t *status = starting_await(sandbox, client_request("start", NULL), err);
    return status ? 0 : -1;
}

/* Unlike repo_reach(), also if it only has the name of a repository's sandbox. */
static int reach_old(const struct replacement *self, struct sandbox *old, struct error *err)
{
    AUTO_JSON json_t *no_options = json_object();
    return sandbox_acquire(
        old, &(struct sandbox_wish){self->old->name, .options = no_options, .existing = true}, err);
}

static int stop_old(const struct replacement *self, bool was_running, struct error *err)
{
    if (was_running)
        staging_promise_restart(self->staging);
    return sandbox_stop(self->old->name, err);
}

static int cannot_keep_home(struct error *err)
{
    error_prefix(err, "cannot keep the home");
    return error_hint(err, "%s. Only if that cannot be done, --unset home with --force gives the home up",
                      *err->hint ? err->hint : "mend that, and try again");
}

static int take_over_files(const struct replacement *self, const struct sandbox *staged, struct error *err)
{
    bool force = self->plan->args.force;
    if (force && !self->keep_home)
        return 0;
    struct repo earlier = *self->repo;
    earlier.settings = (struct repo_settings *)self->plan->replaced;
    struct sandbox old;
    if (reach_old(self, &old, err) < 0)
        return cannot_keep_home(err);
    int result = force ? 0 : work_check_saved(&earlier, !self->keep_home, err);
    if (result == 0 && self->keep_home && home_carry(&old, staged, force, err) < 0)
        result = cannot_keep_home(err);
    sandbox_release(&old);
    /* The home had the old sandbox's git identity and AWS profiles. */
    return result ?: repo_fill(self->repo, staged->keeper, err);
}

static int build(struct replacement *self, struct sandbox_wish *wish, bool was_running, struct error *err)
{
    struct sandbox staged;
    wish->name = self->staging->name;
    wish->amend = amend;
    wish->context = self;
    if (copy_own_secrets(self->old, wish->name, err) < 0 || sandbox_acquire(&staged, wish, err) < 0)
        return -1;
    int result = await_start(&staged, err)
                     ?: work_record_given(staged.name, staged.keeper, err)
                     ?: repo_fill(self->repo, staged.keeper, err);
    result = result ?: stop_old(self, was_running, err) ?: take_over_files(self, &staged, err);
    sandbox_release(&staged);
    return result;
}

/* Gives the staged sandbox the old one's artifacts folder in place of its own, and the new settings. */
static int prepare_swap(const struct replacement *self, struct error *err)
{
    AUTO_SITE struct site staged = SITE_INIT;
    AUTO_SITE struct site old = SITE_INIT;
    if (sandbox_stop(self->staging->name, err) < 0 || site_read(&staged, self->staging->name, err) < 0 ||
        site_read(&old, self->old->name, err) < 0)
        return -1;
    AUTO_JSON json_t *now = record_write(&network_config_record, &old.settings->network);
    AUTO_JSON json_t *planned = record_write(&network_config_record, &self->old->settings->network);
    if (!json_equal(now, planned)) {
        fail(err, ERR_UNAVAILABLE,
             "the sandbox's network rules changed while its replacement was being built");
        return error_hint(err, "repeat the command");
    }
    AUTO_FREE char *own_artifacts = store_artifacts_dir(&staged);
    rmdir(own_artifacts);
    struct config changed = *staged.settings;
    changed.artifacts = old.settings->artifacts;
    return site_change(&staged, &changed, err)
?: repo_save_to(self->repo, staged.dir_fd, STAGED_SETTINGS, err)
               ?: clone_keep_fetched(self->repo, err);
}

/* The token is stored last of all, so whatever fails here can still be undone. */
static int put_into_service(const struct replacement *self, struct error *err)
{
    struct sandbox sandbox;
    if (repo_reach(self->repo, &sandbox, err) < 0)
        return -1;
    int result = await_start(&sandbox, err) ?: repo_apply(self->repo, sandbox.keeper, err);
    sandbox_release(&sandbox);
    return result;
}

static int restore_old(const struct replacement *self, bool was_running, struct error *err)
{
    struct sandbox sandbox;
    int result = staging_settle(self->staging, self->repo, err);
    if (result == 0 && self->plan->replaced && streq(self->plan->replaced->mode, "direct"))
        result = clone_remove_remote(self->repo, err);
    if (!was_running)
        return sandbox_stop(self->old->name, err) ?: result;
    if (reach_old(self, &sandbox, err) < 0)
        return -1;
    sandbox_release(&sandbox);
    return result;
}

int replace_sandbox(struct replacement *self, struct sandbox_wish wish, struct error *err)
{
    AUTO_JSON json_t *status = NULL;
    struct error why;
    if (sandbox_status(self->old->name, &status, err) < 0)
        return -1;
    RECORD_FROM(sandbox_status, before, status);
    bool was_running = !streq(before.state, "stopped");
    if (build(self, &wish, was_running, err) == 0 && prepare_swap(self, err) == 0 &&
        staging_swap(self->staging, self->repo, err) == 0) {
        if (put_into_service(self, err) == 0)
            return staging_settle(self->staging, self->repo, err) < 0
                       ? error_prefix(err, "the sandbox was replaced, but clearing up failed")
                       : 0;
        if (staging_swap(self->staging, self->repo, &why) < 0) {
            staging_settle(self->staging, self->repo, &why);
            return error_prefix(err, "the sandbox was replaced, but its set-up did not finish");
        }
    }
    if (restore_old(self, was_running, &why) < 0)
        fail(err, err->code, "%s. And in putting the old one back: %s", err->message, why.message);
    if (strstr(err->hint, self->staging->name)) /* it has gone */
        *err->hint = '\0';
    return error_prefix(err, "the sandbox was not replaced");
}
