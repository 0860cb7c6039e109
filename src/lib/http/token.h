/* Tokens for URLs and cookies. They are derived from a secret, so none is stored. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

enum {
    TOKEN_LENGTH = 32
};

struct token {
    char text[TOKEN_LENGTH + 1];
};

/* One token for each purpose, none of which reveals another. */
struct token token_derive(const uint8_t *secret, size_t secret_size, const char *purpose);
/* Takes the same time wherever they differ. */
bool token_matches(const struct token *token, const char *given, size_t length);
