/*
 * What the TLS module (libexec/hutch/hutch-tls.so) offers: certificates, and sessions over memory buffers.
 * It is the only code that links OpenSSL, and it does no I/O but for reading the host's trust store.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define TLS_MODULE_SYMBOL "hutch_tls_module_2" /* the number changes with the table */

struct tls_context;
struct tls_session;

struct tls_problem {
    bool untrusted; /* the peer's certificate was the cause */
    char text[256];
};

enum tls_status {
    TLS_DATA,
    TLS_HUNGRY, /* it must be fed first */
    TLS_CLOSED,
    TLS_FAILED,
};

/* Functions that can fail return NULL or false, and fill `problem`. Keys and certificates are PEM. */
struct tls_module {
    /* A new CA. The caller frees both texts. */
    bool (*make_authority)(const char *name, char **key, char **certificate, struct tls_problem *problem);
    /* Issues under that CA, and trusts the host's store and `extra_cas`. It lasts as long as the process. */
    struct tls_context *(*make_context)(const char *key, const char *certificate, const char *extra_cas,
                                        struct tls_problem *problem);

    /* For a server with a certificate of its own, from two files. */
    struct tls_context *(*load_identity)(const char *chain_path, const char *key_path,
                                         struct tls_problem *problem);

    /* A session that poses as `host` (NULL for that server), and one that verifies it: a name or an address.
     */
    struct tls_session *(*accept)(struct tls_context *context, const char *host, struct tls_problem *problem);
    struct tls_session *(*connect)(struct tls_context *context, const char *host,
                                   struct tls_problem *problem);
    void (*destroy)(struct tls_session *session);

    /* Encrypted bytes from the peer, and for it. `output` is valid until `sent` drops it. */
    void (*feed)(struct tls_session *session, const void *data, size_t length);
    size_t (*output)(struct tls_session *session, const char **data);
    void (*sent)(struct tls_session *session);

    /* Also drives the handshake. `length` is the room, and then how much of it was filled. */
    enum tls_status (*read)(struct tls_session *session, void *data, size_t *length,
                            struct tls_problem *problem);
    bool (*established)(const struct tls_session *session);
    /* Only for an established session. */
    bool (*write)(struct tls_session *session, const void *data, size_t length, struct tls_problem *problem);
    void (*end)(struct tls_session *session);
};
