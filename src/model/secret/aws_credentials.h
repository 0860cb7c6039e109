/* What `aws configure export-credentials --format process` prints. Only its lifetime is read here. */
#pragma once

#include "lib/base/error.h"

#include <time.h>

enum {
    AWS_OUTPUT_MAX = 64 << 10
};

struct aws_credentials {
    bool is_session; /* they have a session token, and so end some time, stated or not */
    bool expires;
    time_t expiry;
};

/* An error never quotes the text. */
int aws_credentials_parse(const char *text, struct aws_credentials *credentials, struct error *err);
