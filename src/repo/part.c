#include "repo/part.h"

const struct repo_part *const repo_parts[] = {&repo_tree_part, &repo_agent_part, &repo_aws_part,
                                              &repo_token_part, NULL};

int repo_refuse_unknown_work(const char *sandbox, struct error *err)
{
    fail(err, ERR_DENIED, "cannot tell whether sandbox \"%s\" holds unfetched work, as its settings are gone",
         sandbox);
    return error_hint(err, "look with `hutch shell %s`, or add --force to delete it anyway", sandbox);
}

int repo_check_discard(const struct repo *repo, struct error *err)
{
    if (!repo->settings)
        return repo_refuse_unknown_work(repo->sandbox, err);
    for (const struct repo_part *const *part = repo_parts; *part; part++)
        if ((*part)->check_discard && (*part)->check_discard(repo, err) < 0)
            return -1;
    return 0;
}

int repo_dismantle(const struct repo *repo, struct error *err)
{
    for (const struct repo_part *const *part = repo_parts; *part; part++)
        if ((*part)->remove && (*part)->remove(repo, err) < 0)
            return -1;
    return repo_forget(repo, err);
}
