#include "host/repo/github.h"

#include "lib/base/text.h"
#include "model/secret/definition.h"

#include <ctype.h>

#define TOKEN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* The form's parameter, and its own words for it. */
static const struct {
    const char *key, *level, *title;
} permissions[] = {
    {"metadata", "read", "Metadata"},  {"statuses", "read", "Commit statuses"},
    {"contents", "write", "Contents"}, {"pull_requests", "write", "Pull requests"},
    {"issues", "write", "Issues"},     {"workflows", "write", "Workflows"},
    {"actions", "write", "Actions"},   {"security_events", "write", "Code scanning alerts"},
};

char *github_list_permissions(const char *indent)
{
    struct buf list = {0};
    const char *level = "";
    FOR_EACH(permission, permissions) {
        if (streq(level, permission->level))
            buf_printf(&list, ", %s", permission->title);
        else
            buf_printf(&list, "%s%s%s for %s", *level ? "\n" : "", indent, permission->level,
                       permission->title);
        level = permission->level;
    }
    buf_append_text(&list, "\n");
    return buf_take(&list);
}

static char *authority_of(const struct remote *remote)
{
    return remote->https_port ? xasprintf("%s:%d", remote->host, remote->https_port) : xstrdup(remote->host);
}

/* Owners and names need no encoding. A token's name has at most 40 characters, and must be a new one. */
char *github_form_url(const struct remote *remote, int days, time_t now)
{
    AUTO_FREE char *authority = authority_of(remote);
    char stamp[sizeof("20000101-000000")];
    strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", gmtime(&now));
    struct buf url = {0};
    buf_printf(&url, "https://%s/settings/personal-access-tokens/new?name=hutch-%.18s-%s", authority,
               remote->name, stamp);
    buf_printf(&url, "&description=Hutch+sandbox+for+%s%%2F%s&target_name=%s&expires_in=%d", remote->owner,
               remote->name, remote->owner, days);
    FOR_EACH(permission, permissions)
        buf_printf(&url, "&%s=%s", permission->key, permission->level);
    return buf_take(&url);
}

int github_parse_token(const char *input, size_t length, char **token, struct error *err)
{
    if (length > SECRET_VALUE_MAX)
        return fail(err, ERR_TOO_LARGE, "the token is longer than %d bytes", SECRET_VALUE_MAX);
    const char *start = skip_bom(input), *end = input + length;
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    if (start == end)
        return fail(err, ERR_INVALID_ARGUMENT, "the token is empty");
    if (after_prefix(start, "ghp_"))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "that is a classic token (ghp_), which cannot be limited to one repository");
    const char *rest = after_prefix(start, "github_pat_");
    if (!rest || rest == end || rest + strspn(rest, TOKEN_CHARACTERS) != end)
        return fail(
            err, ERR_INVALID_ARGUMENT,
            "the token is not recognised: a fine-grained one is a single word that begins github_pat_");
    *token = xstrndup(start, (size_t)(end - start));
    return 0;
}

/* Such a URL is not copied. */
static bool may_hold_credential(const char *url)
{
    const char *scheme_end = strstr(url, "://"), *user_end = strrchr(url, '@');
    const char *user = scheme_end ? scheme_end + strlen("://") : url;
    return user_end &&
           (strncasecmp(url, "http", strlen("http")) == 0 || user + strcspn(user, ":") < user_end);
}

/* git rewrites beginnings, so the rule stops short of OWNER/NAME, to be right for other repositories too. */
static void add_rewrite(json_t *rewrites, const struct remote *remote, const char *base, const char *url)
{
    AUTO_FREE char *path = xasprintf("%s/%s", remote->owner, remote->name);
    const char *found = NULL;
    for (const char *at = url; (at = strcasestr(at, path)); at++)
        found = at;
    AUTO_FREE char *beginning = xstrndup(url, found ? (size_t)(found - url) : strlen(url));
    if (*beginning && !streq(beginning, base) && !may_hold_credential(url))
        json_object_set_new(rewrites, beginning, json_sprintf("%s%s", base, found ? "" : path));
}

/* The sandbox has neither the user's ssh keys nor their insteadOf rules. */
static json_t *rewrites_for(const struct remote *remote, const char *authority, const char *url)
{
    AUTO_FREE char *base = xasprintf("https://%s/", authority);
    json_t *rewrites =
        json_pack("{s++:s, s++:s}", "git@", remote->host, ":", base, "ssh://git@", remote->host, "/", base);
    add_rewrite(rewrites, remote, base, url);
    return rewrites;
}

json_t *github_define_secret(const struct remote *remote, const char *url)
{
    /* Enterprise Cloud's own domains are laid out like github.com. Enterprise Server has it all on one host.
     */
    const char *host = remote->host;
    bool is_cloud = streq(host, "github.com") || streq(strchrnul(host, '.'), ".ghe.com");
    AUTO_FREE char *authority = authority_of(remote);
    json_t *hosts = json_pack("[o]", json_sprintf("%s:%d", host, remote->https_port ?: 443));
    json_t *env = json_array();
    if (is_cloud) {
        json_array_append_new(hosts, json_sprintf("api.%s", host));
        json_array_append_new(hosts, json_sprintf("uploads.%s", host));
        json_array_append_new(env, json_string("GH_TOKEN"));
        json_array_append_new(env, json_string("GITHUB_TOKEN"));
    }
    if (!streq(host, "github.com")) {
        json_array_append_new(env, json_string("GH_ENTERPRISE_TOKEN"));
        json_array_append_new(env, json_string("GITHUB_ENTERPRISE_TOKEN"));
    }
    return json_pack("{s:o, s:o, s:s, s:{s:s, s:s, s:o, s:b, s:o}}", "hosts", hosts, "env", env, "header",
                     "Authorization", "repository", "host", host, "authority", authority, "path",
                     json_sprintf("/%s/%s", remote->owner, remote->name), "has_api", !is_cloud, "rewrites",
                     rewrites_for(remote, authority, url));
}
