#include "model/secret/repository.h"

#include "lib/base/text.h"
#include "lib/http/url.h"

#include <ctype.h>

#define LFS_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789/-_"

static const char *const git_services[] = {"/info/refs", "/git-upload-pack", "/git-receive-pack"};
static const char *const api_folders[] = {"/api/v3/", "/api/uploads/"};

static const char *after_any_case(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool is_git_path(const char *repository, const char *path)
{
    const char *rest = after_any_case(path, repository);
    if (!rest)
        return false;
    rest = after_any_case(rest, ".git") ?: rest;
    FOR_EACH(service, git_services)
        if (streq(rest, *service))
            return true;
    const char *lfs = after_prefix(rest, "/info/lfs/");
    return lfs && !lfs[strspn(lfs, LFS_CHARACTERS)];
}

/*
 * Names of branches, labels and files come encoded, so encoding as such cannot be refused. What is refused is
 * a segment that begins with "..", also for a server that takes a backslash for a slash or decodes twice.
 */
static bool may_climb(const char *path)
{
    static const char *const hazards[] = {"/..", "\\", "%2e", "%2f", "%5c", "%25"};
    AUTO_BUF struct buf decoded = {0};
    url_unescape(path, &decoded);
    for (size_t i = 0; i < decoded.length; i++)
        if (iscntrl((unsigned char)decoded.data[i]))
            return true;
    FOR_EACH(hazard, hazards)
        if (strcasestr(buf_text(&decoded), *hazard))
            return true;
    return false;
}

static bool is_api_path(const char *path)
{
    FOR_EACH(folder, api_folders)
        if (after_prefix(path, *folder))
            return !may_climb(path);
    return streq(path, "/api/graphql");
}

bool repository_admits(const struct secret_repository *repository, const char *host, const char *target)
{
    if (!repository || !streq(host, repository->host ?: host))
        return true;
    AUTO_FREE char *path = xstrndup(target, strcspn(target, "?"));
    return is_git_path(repository->path, path) || (repository->has_api && is_api_path(path));
}
