#include "confined/proxy/grants.h"

#include "confined/secrets/substitute.h"
#include "host/secret_store/extra_cas.h"
#include "host/secret_store/store.h"
#include "lib/base/text.h"
#include "lib/tls/tls.h"
#include "model/secret/definition.h"
#include "model/secret/repository.h"

#include <inttypes.h>
#include <sys/random.h>

enum {
    IDENTITY_VERSION = 1
};

struct grants {
    const char *root, *sandbox;
    int dir_fd;
    const json_t *shared;
    json_t *secrets;  /* by id; empty while there is no identity */
    json_t *identity; /* {"nonce", "ca_key", "ca_certificate"} */
    json_t *sent_to;  /* has "HOST" and "HOST:PORT" of wherever a value went */
    struct mask_set *masks;
    struct buf extra_cas;
    struct tls_context *tls;
};

struct grants *grants_create(const char *root, const char *sandbox, int dir_fd, const json_t *shared)
{
    struct grants *grants = NEW(struct grants);
    *grants = (struct grants){root, sandbox, dir_fd, shared, json_object(), .sent_to = json_object()};
    return grants;
}

int grants_load_cas(struct grants *grants, struct error *err)
{
    return cas_read_of_user(&grants->extra_cas, err);
}

static int make_identity(struct grants *grants, struct error *err)
{
    const struct tls_module *module = tls_module(err);
    if (!module)
        return -1;
    uint64_t nonce[2];
    if (getrandom(nonce, sizeof(nonce), 0) < 0)
        return fail_errno(err, "cannot make a placeholder");
    AUTO_FREE char *key = NULL;
    AUTO_FREE char *certificate = NULL;
    struct tls_problem problem;
    if (!module->make_authority(grants->sandbox, &key, &certificate, &problem))
        return fail(err, ERR_INTERNAL, "cannot make the sandbox's CA: %s", problem.text);
    AUTO_JSON json_t *identity = json_pack("{s:i, s:o, s:s, s:s}", "version", IDENTITY_VERSION, "nonce",
                                           json_sprintf("%016" PRIx64 "%016" PRIx64, nonce[0], nonce[1]),
                                           "ca_key", key, "ca_certificate", certificate);
    if (json_write_file(grants->dir_fd, IDENTITY_FILE, identity, true, err) < 0)
        return -1;
    grants->identity = TAKE(identity);
    return 0;
}

/* A damaged one is replaced: nothing depends on it but programs that are running. */
static int load_identity(struct grants *grants, struct error *err)
{
    if (json_read_file(grants->dir_fd, IDENTITY_FILE, IDENTITY_VERSION, &grants->identity, err) == 0)
        return 0;
    return err->code == ERR_NOT_FOUND || err->code == ERR_INTERNAL ? make_identity(grants, err) : -1;
}

static int load_secrets(struct grants *grants, const char *owner, const json_t *ids, struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i)) ?: "";
        json_t *secret;
        struct error problem;
        if (secret_read(grants->root, owner, id, &secret, &problem) == 0) {
            json_object_set_new(grants->secrets, id, secret);
        } else if (problem.code != ERR_NOT_FOUND) {
            json_object_del(grants->secrets, id);
            *err = problem;
            status = -1;
        }
    }
    return status;
}

static char *placeholder_for(const struct grants *grants, const char *id)
{
    return xasprintf("hutch-%s-%s", id, json_get_string(grants->identity, "nonce", ""));
}

static void remember_values(struct grants *grants)
{
    const char *id;
    json_t *secret;
    json_object_foreach(grants->secrets, id, secret) {
        AUTO_FREE char *placeholder = placeholder_for(grants, id);
        AUTO_FREE char *value = json_to_bytes(json_object_get(secret, "value"));
        grants->masks = grants->masks ?: mask_set_create();
        mask_set_add(grants->masks, value ?: "", placeholder);
    }
}

int grants_load(struct grants *grants, struct error *err)
{
    json_object_clear(grants->secrets);
    AUTO_JSON json_t *own = secret_ids(grants->root, grants->sandbox);
    int status = load_secrets(grants, NULL, grants->shared, err);
    status |= load_secrets(grants, grants->sandbox, own, err);
    struct error problem;
    if (json_object_size(grants->secrets) > 0 && !grants->identity && load_identity(grants, &problem) < 0) {
        json_object_clear(grants->secrets);
        *err = problem;
        return -1;
    }
    remember_values(grants);
    return status;
}

bool grants_cover(const struct grants *grants, const struct destination *destination)
{
    const char *id;
    json_t *secret;
    json_object_foreach(grants->secrets, id, secret)
        if (secret_covers(secret, destination))
            return true;
    return json_object_get(grants->sent_to, destination_format(destination, 0).text);
}

bool grants_cover_host(const struct grants *grants, const struct destination *destination)
{
    const char *id;
    json_t *secret;
    json_object_foreach(grants->secrets, id, secret) {
        RECORD_FROM(secret, typed, secret);
        if (secret_is_for_host(&typed, destination))
            return true;
    }
    return json_object_get(grants->sent_to, destination->host);
}

const struct mask_set *grants_masks(const struct grants *grants)
{
    return grants->masks;
}

static void put_in(struct grants *grants, const struct destination *destination, struct http_head *request,
                   const char *header, const char *written, const char *placeholder, const char *value)
{
    if (!substitute_secret(request, header, placeholder, value))
        return;
    json_object_set_new(grants->sent_to, destination->host, json_true());
    json_object_set_new(grants->sent_to, destination_format(destination, 0).text, json_true());
    const char *sent = basic_credentials(http_get(request, header));
    if (sent && basic_credentials(written))
        mask_set_add_basic(grants->masks, sent, basic_credentials(written));
}

void grants_apply(struct grants *grants, const struct destination *destination, struct http_head *request)
{
    const char *id;
    json_t *secret;
    /* Replies get these back, so they are copied before any value is in them: secrets may share a header. */
    AUTO_HEAD struct http_head written = {0};
    for (size_t i = 0; i < request->header_count; i++)
        http_add(&written, request->headers[i].name, request->headers[i].value);
    json_object_foreach(grants->secrets, id, secret) {
        if (!secret_covers(secret, destination))
            continue;
        AUTO_FREE char *placeholder = placeholder_for(grants, id);
        AUTO_FREE char *value = json_to_bytes(json_object_get(secret, "value"));
        const char *header = json_get_string(secret, "header", "");
        RECORD_FROM(secret, typed, secret);
        if (repository_admits(typed.repository, destination->host, request->target))
            put_in(grants, destination, request, header, http_get(&written, header), placeholder, value);
        else if (substitute_secret(request, header, placeholder, ""))
            http_remove(request, header); /* a wrong password is refused even where none is needed */
    }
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

static void add_git_login(const struct grants *grants, const json_t *repository, json_t *env)
{
    const char *authority = json_get_string(repository, "authority", "github.com"), *spelling;
    AUTO_FREE char *placeholder = placeholder_for(grants, "github");
    AUTO_FREE char *key = xasprintf("credential.https://%s.helper", authority);
    AUTO_FREE char *helper =
        xasprintf("!f() { echo username=x-access-token; echo password=%s; }; f", placeholder);
    int count = 0;
    add_git_setting(env, &count, key, helper);
    json_t *url;
    json_object_foreach(json_object_get(repository, "rewrites"), spelling, url) {
        AUTO_FREE char *rule = xasprintf("url.%s.insteadOf", json_string_value(url) ?: "");
        add_git_setting(env, &count, rule, spelling);
    }
    if (!streq(authority, "github.com"))
        json_object_set_new(env, "GH_HOST", json_string(authority));
}

void grants_add_variables(const struct grants *grants, json_t *env)
{
    const char *id;
    json_t *secret, *variable;
    json_object_foreach(grants->secrets, id, secret) {
        AUTO_FREE char *placeholder = placeholder_for(grants, id);
        size_t index;
        json_array_foreach(json_object_get(secret, "env"), index, variable)
            json_object_set_new(env, json_string_value(variable), json_string(placeholder));
    }
    const json_t *github = json_object_get(grants->secrets, "github");
    const json_t *repository = json_object_get(github, "repository");
    if (repository || secret_covers(github, &(struct destination){"github.com", 443}))
        add_git_login(grants, repository, env);
}

void grants_add_alias(const struct grants *grants, const char *id, const char *variable, json_t *env)
{
    AUTO_FREE char *placeholder = placeholder_for(grants, id);
    if (json_object_get(grants->secrets, id))
        json_object_set_new(env, variable, json_string(placeholder));
}

char *grants_certificates(const struct grants *grants)
{
    return xasprintf("%s%s", json_get_string(grants->identity, "ca_certificate", ""),
                     buf_text(&grants->extra_cas));
}

struct tls_context *grants_tls_context(struct grants *grants, struct error *err)
{
    const struct tls_module *module = tls_module(err);
    if (!module || grants->tls)
        return grants->tls;
    struct tls_problem problem;
    AUTO_BUF struct buf trusted = {0};
    cas_unknown_to_openssl(&trusted);
    buf_append(&trusted, grants->extra_cas.data, grants->extra_cas.length);
    grants->tls = module->make_context(json_get_string(grants->identity, "ca_key", ""),
                                       json_get_string(grants->identity, "ca_certificate", ""),
                                       buf_text(&trusted), &problem);
    if (!grants->tls)
        fail(err, ERR_INTERNAL, "cannot use the CA in %s: %s", IDENTITY_FILE, problem.text);
    return grants->tls;
}
