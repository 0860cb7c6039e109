/* `hutch repo setup`: plan and check everything, then make or reuse the sandbox, then apply. */
#include "api/bridges.h"
#include "api/operations.h"
#include "api/store.h"
#include "base/text.h"
#include "front/output.h"
#include "front/show.h"
#include "front/starting.h"
#include "repo/part.h"
#include "repo/verbs.h"
#include "repo/work.h"

struct setup {
    struct repo repo;
    struct plan plan;
    json_t *earlier; /* the settings that were stored, or NULL */
    json_t *fixed;
    bool exists, replace;
};

static void setup_clear(struct setup *setup)
{
    repo_close(&setup->repo);
    json_decref(setup->plan.options);
    json_decref(setup->plan.secrets);
    json_decref(setup->plan.bridges);
    json_decref(setup->earlier);
    json_decref(setup->fixed);
}

/* A flag comes first, then the variable, then what the sandbox that is being reused has. */
static void choose(struct setup *setup, const char *key, const char *flag, const char *variable,
                   const char *otherwise)
{
    const char *set = getenv(variable);
    const char *value = flag ?: set && *set ? set : json_get_string(setup->plan.earlier, key, otherwise);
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
    repo->settings = json_deep_copy(earlier)
                         ?: json_pack("{s:s, s:o, s:o, s:[]}", "repository", repo->label, "root",
                                      json_bytes(repo->root), "git_dir", json_bytes(repo->git_dir), "kits");
    choose(setup, "agent", json_get_string(arguments, "agent", NULL), "HUTCH_AGENT", "codex");
    choose(setup, "mode",
           json_get_bool(arguments, "direct")  ? "direct"
           : json_get_bool(arguments, "clone") ? "clone"
                                               : NULL,
           "HUTCH_MODE", "clone");
    choose(setup, "template",
           json_get_bool(arguments, "stock_template") ? "host" : json_get_string(arguments, "template", NULL),
           "HUTCH_TEMPLATE", "host");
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

static int check_sandbox(const struct setup *setup, struct error *err)
{
    const struct sandbox_wish wish = wish_of(setup);
    if (sandbox_check(&wish, setup->replace, err) == 0)
        return 0;
    if (err->code == ERR_ALREADY_EXISTS)
        error_hint(err, "that change needs a new sandbox: repeat the command with --replace");
    return -1;
}

static int make_plan(struct setup *setup, json_t *arguments, struct error *err)
{
    struct repo *repo = &setup->repo;
    struct error ignored;
    if (repo_open(repo, err) < 0)
        return -1;
    setup->exists = sandbox_check_absent(repo->sandbox, &ignored) < 0;
    setup->replace = setup->exists && json_get_bool(arguments, "replace");
    if (setup->replace && !json_get_bool(arguments, "force") && work_check_saved(repo, false, err) < 0)
        return -1;
    setup->earlier = TAKE(repo->settings);
    setup->fixed = json_pack("{s:s}", "repository", repo->label);
    setup->plan =
        (struct plan){arguments, setup->exists && !setup->replace ? setup->earlier : NULL,
                      params_select(sandbox_options, arguments, false), json_array(), json_object()};
    if (choose_settings(setup, err) < 0)
        return -1;
    /* Before each part, so that nobody is asked for a token that a later refusal would waste. */
    for (const struct repo_part *const *part = repo_parts; *part; part++)
        if (check_sandbox(setup, err) < 0 || ((*part)->plan && (*part)->plan(repo, &setup->plan, err) < 0))
            return -1;
    return check_sandbox(setup, err);
}

/* The secrets that were set for the sandbox pass to its successor. */
static int discard_old(const struct setup *setup, struct error *err)
{
    struct repo old = setup->repo;
    old.settings = setup->earlier;
    return sandbox_remove_but_secrets(old.sandbox, err) ?: old.settings ? repo_dismantle(&old, err) : 0;
}

/* The settings come first, so that `repo remove` and another `repo setup` can follow an interruption. */
static int apply(struct setup *setup, const struct sandbox *sandbox, struct error *err)
{
    struct repo *repo = &setup->repo;
    AUTO_SITE struct site site = SITE_INIT;
    json_object_set_new(repo->settings, "unfinished", json_true());
    if (repo_save(repo, err) < 0 || site_open(&site, repo->sandbox, false, err) < 0 ||
        bridges_write(&site, setup->plan.bridges, err) < 0)
        return -1;
    AUTO_JSON json_t *status = starting_await(sandbox, client_request("start", NULL), err);
    if (!status || (sandbox->created && work_record_given(repo->sandbox, sandbox->keeper, err) < 0))
        return -1;
    for (const struct repo_part *const *part = repo_parts; *part; part++)
        if ((*part)->apply && (*part)->apply(repo, sandbox->keeper, err) < 0)
            return -1;
    json_object_del(repo->settings, "unfinished");
    return repo_save(repo, err);
}

static int carry_out(struct setup *setup, struct error *err)
{
    const struct sandbox_wish wish = wish_of(setup);
    struct sandbox sandbox;
    if ((setup->replace && discard_old(setup, err) < 0) || sandbox_acquire(&sandbox, &wish, err) < 0)
        return -1;
    int result = apply(setup, &sandbox, err);
    sandbox_release(&sandbox);
    if (result == 0 || !sandbox.created)
        return result;
    struct error ignored;
    sandbox_undo_creation(setup->repo.sandbox);
    repo_dismantle(&setup->repo, &ignored);
    return -1;
}

int repo_setup(json_t *arguments)
{
    __attribute__((cleanup(setup_clear))) struct setup setup = {0};
    struct error err;
    if (make_plan(&setup, arguments, &err) < 0 || carry_out(&setup, &err) < 0)
        return output_failure(&err);
    int status = repo_show(&setup.repo);
    if (!output_is_json())
        output_text("\nNext: hutch repo run\n");
    return status;
}
