#include "repo/part.h"

#include "repo/work.h"

const struct repo_part *const repo_parts[] = {&repo_tree_part, &repo_agent_part, &repo_aws_part,
                                              &repo_token_part, NULL};

int repo_dismantle(const struct repo *repo, struct error *err)
{
    for (const struct repo_part *const *part = repo_parts; *part; part++)
        if ((*part)->remove && (*part)->remove(repo, err) < 0)
            return -1;
    return repo_forget(repo, err);
}

int repo_check_discard(const struct repo *repo, struct error *err)
{
    return repo_check_removal(repo->sandbox, err);
}

int repo_refuse_unknown_work(const char *sandbox, struct error *err)
{
    return repo_check_removal(sandbox, err);
}
