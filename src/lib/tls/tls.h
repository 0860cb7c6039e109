/* TLS for the keeper. OpenSSL takes 2 ms to load, so it is in a module that the first call here opens. */
#pragma once

#include "lib/io/stream.h"
#include "lib/tls/module.h"

const struct tls_module *tls_module(struct error *err);

/*
 * Takes over `transport` and `session`, and gives the stream of plain bytes. Nothing that is written leaves
 * before the handshake has succeeded; if that fails, or takes over 30 s, it is the stream's error.
 */
struct stream *tls_stream_create(const struct tls_module *module, struct tls_session *session,
                                 struct stream *transport);
/* Whether such a stream ever completed its handshake. */
bool tls_stream_established(const struct stream *stream);
