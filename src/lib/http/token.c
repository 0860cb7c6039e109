#include "lib/http/token.h"

#include <nettle/base16.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <string.h>

struct token token_derive(const uint8_t *secret, size_t secret_size, const char *purpose)
{
    struct hmac_sha256_ctx hmac;
    uint8_t digest[TOKEN_LENGTH / 2];
    hmac_sha256_set_key(&hmac, secret_size, secret);
    hmac_sha256_update(&hmac, strlen(purpose), (const uint8_t *)purpose);
    hmac_sha256_digest(&hmac, sizeof(digest), digest);
    struct token token = {0};
    base16_encode_update(token.text, sizeof(digest), digest);
    return token;
}

bool token_matches(const struct token *token, const char *given, size_t length)
{
    return length == TOKEN_LENGTH && memeql_sec(token->text, given, length);
}
