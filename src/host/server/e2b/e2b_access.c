#include "host/server/e2b/e2b_access.h"

#include "host/sandbox/store.h"
#include "host/server/core/server.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/http/url.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <nettle/sha2.h>

#define ID_PREFIX "e2b"

enum {
    TIME_DIGITS = 11,
    ID_DIGITS = TIME_DIGITS + 8,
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

struct token e2b_token(const char *sandbox)
{
    return key_derive("e2b access", sandbox);
}

/* The SDKs sign PATH:OPERATION:USER:TOKEN[:EXPIRY]. */
static bool is_signed(const char *signature, const char *claim, const char *sandbox, const char *expiry)
{
    AUTO_FREE char *text =
        xasprintf("%s:%s%s%s", claim, e2b_token(sandbox).text, expiry ? ":" : "", expiry ?: "");
    struct sha256_ctx hash;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&hash);
    sha256_update(&hash, strlen(text), (const uint8_t *)text);
    sha256_digest(&hash, sizeof(digest), digest);
    AUTO_BUF struct buf right = {0};
    buf_append_text(&right, "v1_");
    base64_append_encoded(&right, digest, sizeof(digest));
    buf_truncate(&right, strcspn(right.data, "="));
    return secret_matches(signature, right.data);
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
    int64_t moment;
    if (!for_files || !signature || strlen(claim) > PATH_MAX || strchr(user ?: "", ':') ||
        (expiry && parse_integer(expiry, loop_wall_clock() / 1000, INT64_MAX, &moment, IGNORE_ERROR) < 0) ||
        store_list(&names, IGNORE_ERROR) < 0)
        return NULL;
    for (char **name = names; *name; name++)
        if (e2b_is_id(*name) && is_signed(signature, claim, *name, expiry))
            return xstrdup(*name);
    return NULL;
}

char *e2b_admit(const struct http_head *request, struct error *err)
{
    const char *named = http_get(request, "E2b-Sandbox-Id");
    bool has_token = named && secret_matches(http_get(request, "X-Access-Token"), e2b_token(named).text);
    char *sandbox = has_token ? xstrdup(named) : named ? NULL : find_signer(request);
    if (!sandbox) {
        fail(err, ERR_DENIED, "the sandbox's access token or signature is missing, wrong or expired");
        err->errnum = EKEYREJECTED;
    }
    return sandbox;
}
