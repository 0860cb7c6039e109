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
    struct repo_settings *earlier; /* the settings that were stored, or NULL */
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
    json_decref(setup->plan.aws_env);
    json_decref(setup->plan.options);
    json_decref(setup->plan.secrets);
    json_decref(setup->plan.bridges);
    repo_settings_free(setup->earlier);
    record_clear(&setup->plan.args);
    record_clear(&setup->plan.asked);
    json_decref(setup->fixed);
}

/* A flag comes first, then what the sandbox has. The variable is only for one that is yet to be made. */
static char *choose(struct setup *setup, const char *flag, const char *variable, const char *stored)
{
    const char *set = setup->exists ? NULL : getenv(variable);
    return (char *)record_copy_text(setup->repo.settings, flag ?: set && *set ? set : stored);
}

static int contradiction(const char *labels, struct error *err)
{
    fail(err, ERR_INVALID_ARGUMENT, "%s contradict each other", labels);
    return error_hint(err, "leave one of them out");
}

static int choose_settings(struct setup *setup, struct error *err)
{
    const struct plan *plan = &setup->plan;
    const struct repo_settings *earlier = plan->earlier, *base = earlier ?: plan->replaced;
    struct repo *repo = &setup->repo;
    if (plan->args.clone && plan->args.direct)
        return contradiction("--clone and --direct", err);
    if (plan->asked.template && plan->args.stock_template)
        return contradiction("--template and --stock-template", err);
    AUTO_JSON json_t *json = base ? record_write(&repo_settings_record, base) : json_pack("{s:[]}", "kits");
    struct repo_settings *settings = repo->settings = repo_settings_new(json);
    if (!earlier) {
        settings->repository = repo->label;
        settings->root = repo->root;
        settings->git_dir = repo->git_dir;
        settings->kits = plan->asked.kit ?: settings->kits;
        settings->mounted = NULL;
        settings->submodules.count = 0;
        settings->unfinished = false;
    }
    const char *mode = plan->args.direct ? "direct" : plan->args.clone ? "clone" : NULL;
    settings->agent =
        text_lower(choose(setup, plan->args.agent, "HUTCH_AGENT", (setup->earlier ?: settings)->agent));
    settings->mode = mode = text_lower(choose(setup, mode, "HUTCH_MODE", settings->mode));
    settings->template =
        choose(setup, plan->args.stock_template ? "host" : plan->asked.template, "HUTCH_TEMPLATE",
               !base && plan->kept ? setup->old.settings->template : settings->template);
    if (!streq(mode, "clone") && !streq(mode, "direct"))
        return fail(err, ERR_INVALID_ARGUMENT, "HUTCH_MODE is \"%.100s\", and must be clone or direct", mode);
    if (earlier && !streq(mode, earlier->mode)) {
        fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" is in %s mode, and %s mode needs a new one",
             repo->sandbox, earlier->mode, mode);
        return error_hint(err, "repeat the command with --replace");
    }
    return json_object_set_new(plan->options, "template", json_text(settings->template));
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

static int plan_replacement(struct setup *setup, struct error *err)
{
    struct plan *plan = &setup->plan;
    if (site_read(&setup->old, setup->repo.sandbox, err) < 0)
        return -1;
    plan->replaced = setup->repo.settings;
    plan->kept = inherit_options(setup->old.settings, plan->replaced);
    plan->asked.placement = plan->asked.placement ?: setup->old.settings->placement;
    json_object_set_new(plan->options, "placement", json_string(plan->asked.placement));
    setup->keep_home = true;
    FOR_EACH_STRING(text, plan->args.unset) {
        if (streq(*text, "home"))
            setup->keep_home = false;
        else if (!unset_value(*text, "aws-profile") && inherit_unset(plan->kept, *text, err) < 0)
            return -1;
    }
    if (staging_guard(&setup->staging, &setup->repo, err) < 0)
        return -1;
    return plan->args.force ? 0 : work_check_saved(&setup->repo, !setup->keep_home, err);
}

static int make_plan(struct setup *setup, json_t *arguments, struct error *err)
{
    struct repo *repo = &setup->repo;
    struct plan *plan = &setup->plan;
    *plan = (struct plan){.options = params_select(sandbox_options, arguments, false),
                          .secrets = json_array(),
                          .bridges = json_object()};
    record_read(&args_repo_setup_record, arguments, &plan->args, NULL);
    record_read(&args_sandbox_options_record, arguments, &plan->asked, NULL);
    if (!plan->args.replace && (plan->args.force || plan->args.unset)) {
        fail(err, ERR_INVALID_ARGUMENT, "--%s has no meaning without --replace",
             plan->args.force ? "force" : "unset");
        return error_hint(err, "leave it out, or add --replace");
    }
    if (repo_open(repo, plan->args.replace, err) < 0 || staging_open(&setup->staging, repo, err) < 0)
        return -1;
    setup->exists = sandbox_check_absent(repo->sandbox, IGNORE_ERROR) < 0;
    setup->replace = setup->exists && plan->args.replace;
    if (!setup->exists && plan->args.unset) {
        fail(err, ERR_NOT_FOUND, "--unset: %s has no sandbox yet", repo->label);
        return error_hint(err, "leave it out");
    }
    if (!setup->exists && repo->settings && repo->settings->restricted && !plan->asked.net &&
        !plan->asked.allow) {
        fail(err, ERR_INVALID_ARGUMENT,
             "the repository's last sandbox had a restricted network, and its rules were removed with it");
        return error_hint(err, "say what the new one may reach, with --allow, or with --net and any --deny");
    }
    plan->earlier = setup->exists && !setup->replace ? repo->settings : NULL;
    if (setup->replace && plan_replacement(setup, err) < 0)
        return -1;
    setup->earlier = TAKE(repo->settings);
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
    repo->settings->unfinished |= !setup->plan.earlier;
    if (site_read(&site, repo->sandbox, err) < 0)
        return -1;
    repo->settings->restricted = inherit_is_restricted(&site.settings->network);
    if (repo_save(repo, err) < 0 || bridges_write(&site, setup->plan.bridges, err) < 0)
        return -1;
    AUTO_JSON json_t *status = starting_await(sandbox, client_request("start", NULL), err);
    if (!status || (sandbox->created && work_record_given(repo->sandbox, sandbox->keeper, err) < 0) ||
        repo_fill(repo, sandbox->keeper, err) < 0 || repo_apply(repo, sandbox->keeper, err) < 0)
        return -1;
    repo->settings->unfinished = false;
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
    sandbox_remove_but_secrets(setup->repo.sandbox, IGNORE_ERROR);
    repo_dismantle(&setup->repo, IGNORE_ERROR);
    return -1;
}

int repo_setup(json_t *arguments, struct error *err)
{
    __attribute__((cleanup(setup_clear))) struct setup setup = {.old = SITE_INIT};
    if (make_plan(&setup, arguments, err) < 0 || carry_out(&setup, err) < 0) {
        int failure = output_failure(err);
        staging_close(&setup.staging);
        if (err->errnum == EINTR && fflush(stdout) == 0)
            raise(SIGINT); /* so that a calling shell stops too */
        return failure;
    }
    int status = repo_show(&setup.repo);
    output_text("\nNext: hutch repo run\n");
    return status;
}
