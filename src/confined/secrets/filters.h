/*
 * The chain of filters that each request to a secret's host passes, and its response in the other direction.
 * They see messages without their framing, and do no I/O. Both messages are hostile.
 */
#pragma once

#include "confined/secrets/mask_set.h"
#include "lib/http/filter.h"
#include "model/secret/grant.h"

/* The server of one connection. */
struct origin {
    struct destination destination;
    bool is_verified; /* by TLS, before it is sent a byte. Otherwise the keeper may pose as it */
    const struct secrets_update *secrets;
    struct mask_set *masks;
    bool is_sent_a_value;
};

/* May change or refuse the request, and may put a filter for its response at the front of `reply`. */
typedef int request_filter(struct origin *origin, struct http_head *request, struct http_filter **reply,
                           struct error *err);

/* All of the others, in their order. The caller owns `reply`, even after a refusal. */
request_filter filter_request;

request_filter filter_confine;     /* keeps a secret from going to another host, or being sent back */
request_filter filter_repository;  /* drops a repository's placeholder from a request for anything else */
request_filter filter_credentials; /* puts values in place of placeholders */
request_filter filter_range; /* asks for margins around a range, and cuts them off once they are masked */
request_filter filter_mask;  /* keeps values out of the response, and of what follows an upgrade */

/* Replaces the first `placeholder` in the first header of that name, also inside Basic credentials, if any.
 */
bool substitute_secret(struct http_head *request, const char *header, const char *placeholder,
                       const char *value);
