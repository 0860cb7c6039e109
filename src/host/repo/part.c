#include "host/repo/part.h"

#include "host/repo/tree.h"

const struct repo_part *const repo_parts[] = {&repo_tree_part, &repo_agent_part, &repo_aws_part,
                                              &repo_token_part, NULL};

int repo_fill(struct repo *repo, struct mux *keeper, struct error *err)
{
    for (const struct repo_part *const *part = repo_parts; *part; part++)
        if ((*part)->fill && (*part)->fill(repo, keeper, err) < 0)
            return -1;
    return 0;
}

int repo_apply(struct repo *repo, struct mux *keeper, struct error *err)
{
    for (const struct repo_part *const *part = repo_parts; *part; part++)
        if ((*part)->apply && (*part)->apply(repo, keeper, err) < 0)
            return -1;
    return 0;
}

int repo_dismantle(const struct repo *repo, struct error *err)
{
    return clone_remove_remote(repo, err) ?: repo_forget(repo, err);
}
