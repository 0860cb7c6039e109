#include "confined/proxy/grants.h"

#include "lib/base/strv.h"
#include "lib/base/text.h"

bool grants_cover(const struct grants *grants, const struct destination *destination)
{
    FOR_EACH_ITEM(grant, grants->view.grants)
        if (secret_is_for(&grant->secret, destination))
            return true;
    return grants->sent_to && json_object_get(grants->sent_to, destination_format(destination, 0).text);
}

bool grants_cover_host(const struct grants *grants, const struct destination *destination)
{
    FOR_EACH_ITEM(grant, grants->view.grants)
        if (secret_is_for_host(&grant->secret, destination))
            return true;
    return json_object_get(grants->sent_to, destination->host);
}

void grants_note_sent(struct grants *grants, const struct destination *destination)
{
    grants->sent_to = grants->sent_to ?: json_object();
    json_object_set_new(grants->sent_to, destination->host, json_true());
    json_object_set_new(grants->sent_to, destination_format(destination, 0).text, json_true());
}

/* git reads no token from the environment, but it does read settings there. */
static void add_git_setting(json_t *env, int *count, const char *key, const char *value)
{
    AUTO_FREE char *key_name = xasprintf("GIT_CONFIG_KEY_%d", *count);
    AUTO_FREE char *value_name = xasprintf("GIT_CONFIG_VALUE_%d", *count);
    json_object_set_new(env, key_name, json_string(key));
    json_object_set_new(env, value_name, json_string(value));
    json_object_set_new(env, "GIT_CONFIG_COUNT", json_sprintf("%d", ++*count));
}

static void add_git_login(const struct secret_repository *repository, const char *placeholder, json_t *env)
{
    const char *authority = repository ? repository->authority : "github.com", *spelling;
    AUTO_FREE char *key = xasprintf("credential.https://%s.helper", authority);
    AUTO_FREE char *helper =
        xasprintf("!f() { echo username=x-access-token; echo password=%s; }; f", placeholder);
    int count = 0;
    add_git_setting(env, &count, key, helper);
    json_t *url;
    json_object_foreach(repository ? repository->rewrites : NULL, spelling, url) {
        AUTO_FREE char *rule = xasprintf("url.%s.insteadOf", json_string_value(url) ?: "");
        add_git_setting(env, &count, rule, spelling);
    }
    if (!streq(authority, "github.com"))
        json_object_set_new(env, "GH_HOST", json_string(authority));
}

void grants_add_variables(const struct grants *grants, json_t *env)
{
    FOR_EACH_ITEM(grant, grants->view.grants) {
        const struct secret *secret = &grant->secret;
        FOR_EACH_STRING(variable, secret->env)
            json_object_set_new(env, *variable, json_string(grant->placeholder));
        if (streq(grant->id, "github") &&
            (secret->repository || secret_is_for(secret, &(struct destination){"github.com", 443})))
            add_git_login(secret->repository, grant->placeholder, env);
    }
}

void grants_add_alias(const struct grants *grants, const char *id, const char *variable, json_t *env)
{
    FOR_EACH_ITEM(grant, grants->view.grants)
        if (streq(grant->id, id))
            json_object_set_new(env, variable, json_string(grant->placeholder));
}

json_t *grants_own_ids(const struct grants *grants)
{
    json_t *ids = json_array();
    FOR_EACH_ITEM(grant, grants->view.grants)
        if (grant->is_own)
            json_array_append_new(ids, json_string(grant->id));
    return ids;
}
