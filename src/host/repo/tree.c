/* The repository's files in the sandbox, in either mode. */
#include "host/repo/tree.h"

#include "host/repo/git.h"
#include "host/repo/inside.h"
#include "host/repo/work.h"
#include "lib/base/text.h"
#include "model/placement.h"

#include <stdio.h>

enum {
    IDENTITY_MS = 60000
};

static int plan_tree(struct repo *repo, struct plan *plan, struct error *err)
{
    const struct placement_kind *kind = placement_kind_find(plan->asked.placement ?: "local", err);
    if (!kind)
        return -1;
    if (!(kind->provides & PROVIDES_ISOLATION)) {
        fail(err, ERR_UNAVAILABLE,
             "a container or pod can neither mount the checkout nor clone it from the host");
        return error_hint(err, "use --on local, or a machine that you reach with ssh");
    }
    if (direct_check_root(repo, err) < 0)
        return -1;
    return repo_is_direct(repo) ? direct_plan(repo, plan, err) : clone_plan(repo, plan, err);
}

static int fill(struct repo *repo, struct mux *keeper, struct error *err)
{
    AUTO_FREE char *name = NULL;
    AUTO_FREE char *email = NULL;
    AUTO_FREE char *answer = NULL;
    if (git_run(repo->root, ARGV("config", "--default=", "--get", "user.name"), &name, err) < 0 ||
        git_run(repo->root, ARGV("config", "--default=", "--get", "user.email"), &email, err) < 0 ||
        inside_script(keeper, ARGV("identity.sh"), ARGV(name, email), IDENTITY_MS, &answer, err) < 0)
        return -1;
    bool has_git = !streq(answer, "no git\n");
    if (repo_is_direct(repo)) {
        repo->lacks_git = !has_git;
        return 0;
    }
    if (has_git)
        return clone_fill(repo, keeper, err);
    fail(err, ERR_UNAVAILABLE, "the template \"%s\" has no git, which clone mode needs",
         repo->settings->template);
    return error_hint(err, "use a template that has it, a --kit that installs it, or --stock-template");
}

static int apply(struct repo *repo, struct mux *keeper, struct error *err)
{
    if (repo_is_direct(repo))
        fputs("hutch: warning: in direct mode the agent can write .git, so hooks and settings that it leaves "
              "there run as you when you next use git in this checkout\n",
              stderr);
    if (repo->lacks_git)
        fputs("hutch: warning: the template has no git, so the agent cannot commit\n", stderr);
    return repo_is_direct(repo) ? 0 : clone_add_remote(repo, err);
}

static void describe(const struct repo *repo, const struct repo_report *report)
{
    AUTO_WORK struct work work = {0};
    if (repo_is_direct(repo))
        return;
    bool is_known = repo->just_cloned ||
                    (report->keeper && work_find(repo, report->keeper, true, &work, IGNORE_ERROR) == 0);
    json_object_set_new(report->status, "remote", json_sprintf("sandbox-%s", repo->sandbox));
    json_object_set_new(report->status, "unfetched", is_known ? work_count(&work) : json_null());
    AUTO_FREE char *words = work_in_words(&work, false);
    json_object_set_new(
        report->rows, "unfetched",
        !is_known ? json_string(report->is_running ? "unknown" : "unknown, as the sandbox is not running")
        : work.counts[WORK_COMMITS] ? json_sprintf("%s (git fetch sandbox-%s)", words, repo->sandbox)
                                    : json_string(*words ? words : "none"));
}

const struct repo_part repo_tree_part = {plan_tree, fill, apply, describe};
