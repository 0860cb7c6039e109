/* What the parts of `hutch serve` share. It holds no sandbox's state, so killing it harms none. */
#pragma once

#include "lib/http/server.h"
#include "lib/http/token.h"
#include "model/arguments.h"

extern struct server {
    struct args_serve args;
    json_t *defaults; /* the sandbox_options among them, for every sandbox that it makes */
    char *key;
    bool is_private;     /* an SDK's own, on a unix socket: its one caller is the user, and needs no key */
    bool is_trusted;     /* private, or --trust: callers may do all that the user may */
    bool is_https;       /* as callers see it */
    char *public_origin; /* https://HOST[:PORT] of --public-url, or NULL */
    int port;
    struct http_server *http;
} server;

/* HUTCH_API_KEY, which it takes out of the environment; else the stored key, made if need be. */
int key_load(char **path, struct error *err);
/* Whether the request has the key, as a bearer token or in X-API-Key. */
bool key_admits(const struct http_head *request);
/* Removes the headers that hold it, from a request for a sandbox. Other credentials stay. */
void key_remove(struct http_head *request);
/* A secret of a sandbox, which only one who has the key can know. So it survives a restart. */
struct token key_derive(const char *purpose, const char *sandbox);
/* In constant time. `given` may be NULL. */
bool secret_matches(const char *given, const char *secret);

/* listen.c. Both say where they listen. On --listen, with TLS if it has a certificate. */
int listen_on_network(char **url, struct error *err);
/* On a unix socket in a new folder that only the user can enter. */
int listen_privately(char **path, struct error *err);
void listen_stop(void);
