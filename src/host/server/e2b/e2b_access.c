#include "host/server/e2b/e2b_access.h"

#include "host/sandbox/store.h"
#include "host/server/core/server.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/http/url.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <nettle/base16.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>

#define ID_PREFIX "e2b"

enum {
    TIME_DIGITS = 11,
    ID_DIGITS = TIME_DIGITS + 8,
    SECRET_BYTES = 16,
};

char *e2b_new_id(void)
{
    return xasprintf(ID_PREFIX "%0*" PRIx64 "%08" PRIx32, TIME_DIGITS, loop_wall_clock(), arc4random());
}

bool e2b_is_id(const char *name)
{
    const char *digits = after_prefix(name, ID_PREFIX);
    return digits && strspn(digits, "0123456789abcdef") == ID_DIGITS && !digits[ID_DIGITS];
}

int64_t e2b_id_time(const char *id)
{
    AUTO_FREE char *digits = xstrndup(id + strlen(ID_PREFIX), TIME_DIGITS);
    return strtoll(digits, NULL, 16);
}

char *e2b_secret(const char *purpose, const char *sandbox)
{
    AUTO_FREE char *subject = xasprintf("e2b %s %s", purpose, sandbox);
    struct hmac_sha256_ctx hmac;
    uint8_t digest[SECRET_BYTES];
    hmac_sha256_set_key(&hmac, strlen(server.key), (const uint8_t *)server.key);
    hmac_sha256_update(&hmac, strlen(subject), (const uint8_t *)subject);
    hmac_sha256_digest(&hmac, sizeof(digest), digest);
    char *secret = xcalloc(BASE16_ENCODE_LENGTH(sizeof(digest)) + 1, 1);
    base16_encode_update(secret, sizeof(digest), digest);
    return secret;
}

bool e2b_secret_matches(const char *given, const char *secret)
{
    return strlen(given) == strlen(secret) && memeql_sec(given, secret, strlen(secret));
}

char *e2b_token(const char *sandbox)
{
    return e2b_secret("access", sandbox);
}

/* The SDKs sign PATH:OPERATION:USER:TOKEN[:EXPIRY]. */
static bool is_signed(const char *signature, const char *claim, const char *sandbox, const char *expiry)
{
    AUTO_FREE char *token = e2b_token(sandbox);
    AUTO_FREE char *text = xasprintf("%s:%s%s%s", claim, token, expiry ? ":" : "", expiry ?: "");
    struct sha256_ctx hash;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&hash);
    sha256_update(&hash, strlen(text), (const uint8_t *)text);
    sha256_digest(&hash, sizeof(digest), digest);
    AUTO_BUF struct buf right = {0};
    buf_append_text(&right, "v1_");
    base64_append_encoded(&right, digest, sizeof(digest));
    buf_truncate(&right, strcspn(right.data, "="));
    return e2b_secret_matches(signature, right.data);
}

/* A signed URL does not name its sandbox, so each is tried. */
static char *find_signer(const struct http_head *request)
{
    AUTO_JSON json_t *for_files = url_match("/files", request->target);
    AUTO_FREE char *signature = url_query(request->target, "signature");
    AUTO_FREE char *expiry = url_query(request->target, "signature_expiration");
    AUTO_FREE char *path = url_query(request->target, "path"), *user = url_query(request->target, "username");
    AUTO_FREE char *claim =
        xasprintf("%s:%s:%s", path ?: "", streq(request->method, "GET") ? "read" : "write", user ?: "");
    AUTO_STRV char **names = NULL;
    struct error ignored;
    int64_t moment;
    if (!for_files || !signature || strlen(claim) > PATH_MAX || strchr(user ?: "", ':') ||
        (expiry && parse_integer(expiry, loop_wall_clock() / 1000, INT64_MAX, &moment, &ignored) < 0) ||
        store_list(&names, &ignored) < 0)
        return NULL;
    for (char **name = names; *name; name++)
        if (e2b_is_id(*name) && is_signed(signature, claim, *name, expiry))
            return xstrdup(*name);
    return NULL;
}

static char *find_by_token(const struct http_head *request, const char *sandbox)
{
    AUTO_FREE char *token = e2b_token(sandbox);
    return e2b_secret_matches(http_get(request, "X-Access-Token") ?: "", token) ? xstrdup(sandbox) : NULL;
}

char *e2b_admit(const struct http_head *request, struct error *err)
{
    const char *named = http_get(request, "E2b-Sandbox-Id");
    char *sandbox = named ? find_by_token(request, named) : find_signer(request);
    if (!sandbox) {
        fail(err, ERR_DENIED, "the sandbox's access token or signature is missing, wrong or expired");
        err->errnum = EKEYREJECTED;
    }
    return sandbox;
}
