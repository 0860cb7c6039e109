/* `hutch repo setup`: plan and check everything, then make, reuse or replace the sandbox. */
#include "host/cmdline/output.h"
#include "host/cmdline/show.h"
#include "host/cmdline/starting.h"
#include "host/repo/inherit.h"
#include "host/repo/replace.h"
#include "host/repo/tree.h"
#include "host/repo/verbs.h"
#include "host/repo/work.h"
#include "host/sandbox/bridges.h"
#include "host/sandbox/store.h"
#include "lib/base/text.h"
#include "model/operations/operations.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

struct setup {
    struct repo repo;
    struct plan plan;
    json_t *earlier; /* the settings that were stored, or NULL */
    json_t *fixed;
    struct staging staging;
    struct site old; /* the sandbox that is being replaced */
    bool exists, replace, keep_home;
};

static void setup_clear(struct setup *setup)
{
    staging_close(&setup->staging);
    site_finish(&setup->old);
    repo_close(&setup->repo);
    json_decref(setup->plan.kept);
    json_decref(setup->plan.options);
    json_decref(setup->plan.secrets);
    json_decref(setup->plan.bridges);
    json_decref(setup->earlier);
    json_decref(setup->fixed);
}

/* A flag comes first, then what the sandbox has. The variable is only for one that is yet to be made. */
static void choose(struct setup *setup, const char *key, const char *flag, const char *variable,
                   const char *otherwise)
{
    const char *set = setup->exists ? NULL : getenv(variable);
    const char *value = flag ?: set && *set ? set : json_get_string(setup->repo.settings, key, otherwise);
    json_object_set_new(setup->repo.settings, key, json_text(value));
}

static const char *lower_setting(json_t *settings, const char *key)
{
    AUTO_FREE char *text = text_lower(xstrdup(json_get_string(settings, key, "")));
    json_object_set_new(settings, key, json_string(text));
    return json_get_string(settings, key, "");
}

static int check_exclusive(const json_t *arguments, const char *one, const char *other, const char *labels,
                           struct error *err)
{
    if (!json_object_get(arguments, one) || !json_object_get(arguments, other))
        return 0;
    fail(err, ERR_INVALID_ARGUMENT, "%s contradict each other", labels);
    return error_hint(err, "leave one of them out");
}

static int choose_settings(struct setup *setup, struct error *err)
{
    const json_t *arguments = setup->plan.arguments, *earlier = setup->plan.earlier;
    struct repo *repo = &setup->repo;
    if (check_exclusive(arguments, "clone", "direct", "--clone and --direct", err) < 0 ||
        check_exclusive(arguments, "template", "stock_template", "--template and --stock-template", err) < 0)
        return -1;
    repo->settings = json_deep_copy(earlier ?: setup->plan.replaced) ?: json_pack("{s:[]}", "kits");
    if (!earlier) {
        json_object_update_new(repo->settings,
                               json_pack("{s:s, s:o, s:o}", "repository", repo->label, "root",
                                         json_bytes(repo->root), "git_dir", json_bytes(repo->git_dir)));
        json_object_del(repo->settings, "mounted");
        json_object_del(repo->settings, "submodules");
        json_object_del(repo->settings, "unfinished");
    }
    choose(setup, "agent", json_get_string(arguments, "agent", NULL), "HUTCH_AGENT",
           json_get_string(setup->earlier, "agent", "codex"));
    choose(setup, "mode",
           json_get_bool(arguments, "direct")  ? "direct"
           : json_get_bool(arguments, "clone") ? "clone"
                                               : NULL,
           "HUTCH_MODE", "clone");
    choose(setup, "template",
           json_get_bool(arguments, "stock_template") ? "host" : json_get_string(arguments, "template", NULL),
           "HUTCH_TEMPLATE", json_get_string(setup->plan.kept, "template", "host"));
    lower_setting(repo->settings, "agent");
    const char *mode = lower_setting(repo->settings, "mode");
    if (!streq(mode, "clone") && !streq(mode, "direct"))
        return fail(err, ERR_INVALID_ARGUMENT, "HUTCH_MODE is \"%.100s\", and must be clone or direct", mode);
    if (earlier && !streq(mode, json_get_string(earlier, "mode", ""))) {
        fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" is in %s mode, and %s mode needs a new one",
             repo->sandbox, json_get_string(earlier, "mode", ""), mode);
        return error_hint(err, "repeat the command with --replace");
    }
    if (!earlier && json_object_get(arguments, "kit"))
        json_object_set(repo->settings, "kits", json_object_get(arguments, "kit"));
    json_object_set(setup->plan.options, "template", json_object_get(repo->settings, "template"));
    return 0;
}

static struct sandbox_wish wish_of(const struct setup *setup)
{
    return (struct sandbox_wish){setup->repo.sandbox, .options = setup->plan.options, .fixed = setup->fixed,
                                 .secrets = setup->plan.secrets, .announce_kits = show_kit_rules};
}

/* A replacement's whole configuration is fixed, as the parts have left it so far. */
static int check_sandbox(struct setup *setup, struct error *err)
{
    const struct plan *plan = &setup->plan;
    json_decref(setup->fixed);
    if (!(setup->fixed = setup->replace ? inherit_merge(plan->kept, plan->options, err) : json_object()))
        return -1;
    json_object_set_new(setup->fixed, "repository", json_string(setup->repo.label));
    const struct sandbox_wish wish = wish_of(setup);
    if (sandbox_check(&wish, setup->replace, err) == 0)
        return 0;
    if (err->code == ERR_ALREADY_EXISTS)
        error_hint(err,
                   "that change needs a new sandbox, which keeps this one's options and home: repeat the "
                   "command with --replace");
    return -1;
}

static int check_only_for_replace(const json_t *arguments, const char *name, struct error *err)
{
    if (!json_object_get(arguments, name) || json_get_bool(arguments, "replace"))
        return 0;
    fail(err, ERR_INVALID_ARGUMENT, "--%s has no meaning without --replace", name);
    return error_hint(err, "leave it out, or add --replace");
}

static int plan_replacement(struct setup *setup, struct error *err)
{
    struct plan *plan = &setup->plan;
    const json_t *unset = json_object_get(plan->arguments, "unset");
    if (site_read(&setup->old, setup->repo.sandbox, err) < 0)
        return -1;
    plan->replaced = setup->earlier;
    plan->kept = inherit_options(setup->old.config, setup->earlier);
    if (!json_object_get(plan->options, "placement"))
        json_object_set(plan->options, "placement", json_object_get(plan->kept, "placement"));
    setup->keep_home = true;
    for (size_t i = 0; i < json_array_size(unset); i++) {
        const char *text = json_string_value(json_array_get(unset, i));
        if (streq(text, "home"))
            setup->keep_home = false;
        else if (!unset_value(text, "aws-profile") && inherit_unset(plan->kept, text, err) < 0)
            return -1;
    }
    if (staging_guard(&setup->staging, &setup->repo, err) < 0)
        return -1;
    return json_get_bool(plan->arguments, "force") ? 0
                                                   : work_check_saved(&setup->repo, !setup->keep_home, err);
}

static int make_plan(struct setup *setup, json_t *arguments, struct error *err)
{
    struct repo *repo = &setup->repo;
    struct error ignored;
    if (check_only_for_replace(arguments, "force", err) < 0 ||
        check_only_for_replace(arguments, "unset", err) < 0 ||
        repo_open(repo, json_get_bool(arguments, "replace"), err) < 0 ||
        staging_open(&setup->staging, repo, err) < 0)
        return -1;
    setup->exists = sandbox_check_absent(repo->sandbox, &ignored) < 0;
    setup->replace = setup->exists && json_get_bool(arguments, "replace");
    if (!setup->exists && json_object_get(arguments, "unset")) {
        fail(err, ERR_NOT_FOUND, "--unset: %s has no sandbox yet", repo->label);
        return error_hint(err, "leave it out");
    }
    if (!setup->exists && inherit_check_network(repo->settings, arguments, err) < 0)
        return -1;
    setup->earlier = json_incref(repo->settings);
    setup->plan = (struct plan){arguments, setup->exists && !setup->replace ? setup->earlier : NULL,
                                .options = params_select(sandbox_options, arguments, false),
                                .secrets = json_array(), .bridges = json_object()};
    if (setup->replace && plan_replacement(setup, err) < 0)
        return -1;
    json_decref(TAKE(repo->settings));
    if (choose_settings(setup, err) < 0)
        return -1;
    /* Before each part, so that nobody is asked for a token that a later refusal would waste. */
    for (const struct repo_part *const *part = repo_parts; *part; part++)
        if (check_sandbox(setup, err) < 0 || ((*part)->plan && (*part)->plan(repo, &setup->plan, err) < 0))
            return -1;
    return check_sandbox(setup, err);
}

/*
 * The settings come first, so that `repo remove` and another `repo setup` can follow an interruption. A
 * sandbox that was whole before stays usable, however this ends.
 */
static int apply(struct setup *setup, const struct sandbox *sandbox, struct error *err)
{
    struct repo *repo = &setup->repo;
    AUTO_SITE struct site site = SITE_INIT;
    if (!setup->plan.earlier)
        json_object_set_new(repo->settings, "unfinished", json_true());
    if (site_read(&site, repo->sandbox, err) < 0)
        return -1;
    inherit_note_network(repo->settings, site.config);
    if (repo_save(repo, err) < 0 || bridges_write(&site, setup->plan.bridges, err) < 0)
        return -1;
    AUTO_JSON json_t *status = starting_await(sandbox, client_request("start", NULL), err);
    if (!status || (sandbox->created && work_record_given(repo->sandbox, sandbox->keeper, err) < 0) ||
        repo_fill(repo, sandbox->keeper, err) < 0 || repo_apply(repo, sandbox->keeper, err) < 0)
        return -1;
    json_object_del(repo->settings, "unfinished");
    return repo_save(repo, err);
}

static int carry_out(struct setup *setup, struct error *err)
{
    const struct sandbox_wish wish = wish_of(setup);
    struct sandbox sandbox;
    if (setup->replace)
        return replace_sandbox(
            &(struct replacement){&setup->repo, &setup->plan, &setup->old, &setup->staging, setup->keep_home},
            wish, err);
    /* After `hutch rm`, the remote still has what was fetched from the sandbox that has gone. */
    if ((!setup->exists && setup->earlier && clone_remove_remote(&setup->repo, err) < 0) ||
        sandbox_acquire(&sandbox, &wish, err) < 0)
        return -1;
    int result = apply(setup, &sandbox, err);
    sandbox_release(&sandbox);
    if (result == 0 || !sandbox.created)
        return result;
    struct error ignored;
    sandbox_remove_but_secrets(setup->repo.sandbox, &ignored);
    repo_dismantle(&setup->repo, &ignored);
    return -1;
}

int repo_setup(json_t *arguments)
{
    __attribute__((cleanup(setup_clear))) struct setup setup = {.old = SITE_INIT};
    struct error err;
    if (make_plan(&setup, arguments, &err) < 0 || carry_out(&setup, &err) < 0) {
        int failure = output_failure(&err);
        staging_close(&setup.staging);
        if (err.errnum == EINTR && fflush(stdout) == 0)
            raise(SIGINT); /* so that a calling shell stops too */
        return failure;
    }
    int status = repo_show(&setup.repo);
    if (!output_is_json())
        output_text("\nNext: hutch repo run\n");
    return status;
}
