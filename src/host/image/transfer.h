/*
 * HTTP requests over libcurl, several at a time, with retries that resume and redirects that keep credentials
 * to themselves. Every answer is hostile.
 */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/json.h"

struct transfer {
    const char *what; /* names it in errors */
    const char *url;
    const char *accept; /* or NULL */
    const char *form;   /* makes it a POST; or NULL */
    uint64_t limit;     /* on the body's size */

    /* Takes the body, each byte once and in order. Without it the body goes to `body`. */
    int (*write)(struct transfer *transfer, const void *data, size_t length, struct error *err);
    /* After the last byte; or NULL. */
    int (*finish)(struct transfer *transfer, struct error *err);
    void *context;

    uint64_t received;
    struct buf body; /* these two are the caller's to free */
    char *digest;    /* the header Docker-Content-Digest, or NULL */
};

/* Whom the requests go to. Zero-initialise it, and set the first members. */
struct client {
    const char *host;    /* the registry: picks extra CAs and, if it is loopback, allows plain HTTP there */
    char *authorization; /* a header's value, which no redirect takes to another origin. Owned; or NULL */
    /* Sets `authorization` after a 401, from what challenge_parse() made of it; or NULL. */
    int (*authorize)(struct client *client, const json_t *challenges, struct error *err);
    /* Called about ten times a second, and may fail the run; or NULL. */
    int (*tick)(void *context, struct error *err);
    void *tick_context;

    bool lacks_tls; /* the last failure was a server that does not speak TLS */
    bool answered;  /* it has been reached once, so that failing to connect is worth another try */
    unsigned authorizations;
    void *multi;
    struct buf cas;
};

/* Runs them all, and stops at the first that fails. 401 and 403 are ERR_DENIED, and 404 is ERR_NOT_FOUND. */
int transfers_run(struct client *client, struct transfer *transfers, size_t count, struct error *err);
void transfer_finish(struct transfer *transfer);
void client_finish(struct client *client);

#define AUTO_TRANSFER __attribute__((cleanup(transfer_finish)))
#define AUTO_HTTP_CLIENT __attribute__((cleanup(client_finish)))

/*
 * Reads a WWW-Authenticate header, with which a registry says how to log in.
 * Adds {SCHEME: {PARAMETER: VALUE}} to `challenges`, with names in lower case, as far as it makes sense.
 */
void challenge_parse(const char *header, json_t *challenges);
