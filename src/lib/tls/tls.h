/* TLS as a stream, over OpenSSL. That takes 2 ms to load, so only the server and the secrets proxy link it.
 */
#pragma once

#include "lib/io/stream.h"

/* It lasts as long as the process. Keys and certificates are PEM. */
struct tls_context;

/* Reads OpenSSL's configuration. After this, nothing here but tls_context_load() opens a file. */
void tls_prepare(void);
/* A new CA. The caller frees both texts. */
int tls_make_authority(const char *name, char **key, char **certificate, struct error *err);
/* Issues under that CA, and verifies servers against `trusted` alone. */
struct tls_context *tls_context_create(const char *key, const char *certificate, const char *trusted,
                                       struct error *err);
/* For a server with a certificate of its own. */
struct tls_context *tls_context_load(const char *chain_path, const char *key_path, struct error *err);

/*
 * These take over `transport`, and give the stream of plain bytes. The first poses as `host` (NULL for that
 * server), and the second verifies it: a name or an address. Nothing that is written leaves before the
 * handshake has succeeded; if that fails, or takes over 30 s, it is the stream's error.
 */
struct stream *tls_accept(struct tls_context *context, const char *host, struct stream *transport);
struct stream *tls_connect(struct tls_context *context, const char *host, struct stream *transport);
/* Whether such a stream ever completed its handshake. */
bool tls_stream_established(const struct stream *stream);
