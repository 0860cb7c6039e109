#include "host/image/registry.h"

#include "lib/base/base64.h"
#include "lib/base/record.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <curl/curl.h>

enum {
    TOKEN_ANSWER_MAX = 1 << 20
};

#define MANIFEST_TYPES                                                                      \
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, " \
    "application/vnd.docker.distribution.manifest.list.v2+json, "                           \
    "application/vnd.docker.distribution.manifest.v2+json"

RECORD(bearer_challenge, (TEXT, realm, .otherwise_text = ""), (TEXT, service), (TEXT, scope));
RECORD(challenges, (OPTIONAL(bearer_challenge), bearer), (JSON, basic));
RECORD(token_answer, (TEXT, token, .otherwise_text = ""), (TEXT, access_token, .otherwise_text = ""));

static char *basic_authorization(const struct login *login)
{
    AUTO_FREE char *pair = xasprintf("%s:%s", login->user, login->secret);
    struct buf value = {0};
    buf_append_text(&value, "Basic ");
    base64_append_encoded(&value, pair, strlen(pair));
    return buf_take(&value);
}

static void add_field(struct buf *form, const char *name, const char *value)
{
    if (!value)
        return;
    char *escaped = curl_easy_escape(NULL, value, 0);
    buf_printf(form, "%s%s=%s", form->length ? "&" : "", name, escaped);
    curl_free(escaped);
}

static int read_token(const struct buf *body, char **authorization, struct error *err)
{
    AUTO_JSON json_t *json = json_loads(buf_text(body), 0, NULL);
    RECORD_FROM(token_answer, answer, json);
    const char *token = *answer.token ? answer.token : answer.access_token;
    bool fits_header = *token;
    for (const char *at = token; *at; at++)
        fits_header &= isgraph((unsigned char)*at) != 0;
    if (!fits_header)
        return fail(err, ERR_UNAVAILABLE, "the token service gave no usable token");
    *authorization = xasprintf("Bearer %s", token);
    return 0;
}

/* An identity token is an OAuth 2 refresh token, and goes in a form. A password goes in a header. */
static int fetch_token(struct registry *registry, const struct bearer_challenge *challenge, struct error *err)
{
    const struct login *login = &registry->login;
    bool posts = login->secret && !login->user;
    AUTO_FREE char *scope = xasprintf("repository:%s:pull", registry->image->repository);
    AUTO_BUF struct buf fields = {0};
    add_field(&fields, "service", challenge->service);
    add_field(&fields, "scope", challenge->scope ?: scope);
    if (posts) {
        add_field(&fields, "grant_type", "refresh_token");
        add_field(&fields, "client_id", "hutch");
        add_field(&fields, "refresh_token", login->secret);
    }
    const char *realm = challenge->realm;
    AUTO_FREE char *query =
        posts ? NULL : xasprintf("%s%c%s", realm, strchr(realm, '?') ? '&' : '?', fields.data);
    AUTO_HTTP_CLIENT struct client service = {
        .host = registry->image->host,
        .authorization = login->user ? basic_authorization(login) : NULL,
        .tick = registry->client.tick,
        .tick_context = registry->client.tick_context,
    };
    AUTO_TRANSFER struct transfer transfer = {
        .what = "the token service",
        .url = query ?: realm,
        .form = posts ? fields.data : NULL,
        .limit = TOKEN_ANSWER_MAX,
    };
    if (transfers_run(&service, &transfer, 1, err) < 0)
        return -1;
    return read_token(&transfer.body, &registry->client.authorization, err);
}

/* Where it has nothing to offer, the 401 in `err` stands. */
static int authorize(struct client *client, const json_t *challenges, struct error *err)
{
    struct registry *registry = (struct registry *)client;
    /* Public images need a token too, so a broken helper matters only if we are then refused. */
    if (!registry->login_sought)
        registry->login_broken = login_find(registry->image, &registry->login, &registry->login_problem) < 0;
    registry->login_sought = true;
    free(TAKE(client->authorization));
    RECORD_FROM(challenges, offered, challenges);
    if (offered.bearer) {
        registry->token_failed = fetch_token(registry, offered.bearer, err) < 0;
        registry->has_token = !registry->token_failed;
        return registry->has_token ? 0 : -1;
    }
    if (!offered.basic || !registry->login.user)
        return -1;
    client->authorization = basic_authorization(&registry->login);
    return 0;
}

void registry_init(struct registry *registry, const struct reference *image)
{
    *registry = (struct registry){.client = {.host = image->host, .authorize = authorize}, .image = image};
}

void registry_finish(struct registry *registry)
{
    client_finish(&registry->client);
    login_finish(&registry->login);
}

int registry_run(struct registry *registry, struct transfer *transfers, size_t count, struct error *err)
{
    if (transfers_run(&registry->client, transfers, count, err) == 0)
        return 0;
    if (err->code != ERR_DENIED || err->errnum || !registry->login_sought)
        return -1;
    const char *host = registry->image->host;
    if (registry->login_broken)
        return error_hint(err, "the stored login could not be read: %s", registry->login_problem.message);
    if (registry->login.secret)
        return error_hint(err, "the login from %s was used; check the image's name, or run: docker login %s",
                          registry->login.origin, host);
    return error_hint(err, "no login is stored for it; check the image's name, or run: docker login %s",
                      host);
}

enum registry_failure registry_failure_of(const struct registry *registry, const struct error *err)
{
    bool about_name = !registry->has_manifest && !registry->token_failed && !err->errnum;
    if (err->code == ERR_DENIED)
        return about_name && registry->has_token && !registry->login_broken ? REGISTRY_HIDES_IT
                                                                            : REGISTRY_REFUSES_US;
    return err->code == ERR_NOT_FOUND && about_name ? REGISTRY_LACKS_IT : REGISTRY_FAILED;
}

char *registry_url(const struct registry *registry, const char *kind, const char *version)
{
    return xasprintf("%s://%s/v2/%s/%s/%s", registry->plain_http ? "http" : "https", registry->image->host,
                     registry->image->repository, kind, version);
}

int registry_get_manifest(struct registry *registry, const char *version, struct buf *out,
                          char digest[DIGEST_SIZE], struct error *err)
{
    AUTO_FREE char *url = registry_url(registry, "manifests", version);
    AUTO_TRANSFER struct transfer transfer = {
        .what = "the manifest", .url = url, .accept = MANIFEST_TYPES, .limit = DOCUMENT_MAX};
    if (registry_run(registry, &transfer, 1, err) < 0) {
        if (registry->plain_http || registry->client.answered || !registry->client.lacks_tls)
            return -1;
        if (!host_is_loopback(registry->image->host))
            return error_hint(err,
                              "plain HTTP is only for loopback: give the registry TLS, or forward its port");
        registry->plain_http = true;
        return registry_get_manifest(registry, version, out, digest, err);
    }
    registry->has_manifest = true;
    buf_append(out, buf_text(&transfer.body), transfer.body.length);
    struct error other_algorithm;
    *digest = '\0';
    if (transfer.digest && digest_check(transfer.digest, &other_algorithm) == 0)
        memcpy(digest, transfer.digest, DIGEST_SIZE);
    return 0;
}
