/* What the parts of `hutch serve` share. It holds no sandbox's state, so killing it harms none. */
#pragma once

#include "lib/base/json.h"
#include "lib/http/server.h"

extern struct server {
    json_t *options;  /* the arguments of `serve` */
    json_t *defaults; /* the sandbox_options among them, for every sandbox that it makes */
    char *key;
    bool is_private;     /* an SDK's own, on a unix socket: its one caller is the user, and needs no key */
    bool is_trusted;     /* private, or --trust: callers may do all that the user may */
    bool is_https;       /* as callers see it */
    char *public_origin; /* https://HOST[:PORT] of --public-url, or NULL */
    int port;
    struct http_server *http;
} server;

/* The verb. */
int serve_run(json_t *arguments);
/* door.c: hands each request to the part that claims it. */
void serve_request(void *context, struct exchange *exchange);
/* mcp_http.c and metrics.c: two of those parts. */
bool mcp_serve_http(struct exchange *exchange);
bool metrics_serve(struct exchange *exchange);

/* key.c: HUTCH_API_KEY, which it takes out of the environment; else the stored key, made if need be. */
int key_load(char **key, char **path, struct error *err);
/* Whether the request has the key, as a bearer token or in X-API-Key. */
bool key_admits(const struct http_head *request);
/* Removes the headers that hold it, from a request for a sandbox. Other credentials stay. */
void key_remove(struct http_head *request);
