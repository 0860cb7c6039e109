/* The head of an HTTP/1.1 request or response: reading its fields, changing them, and writing it out. */
#pragma once

#include "lib/base/buf.h"

#include <stdint.h>

struct http_header {
    char *name, *value;
};

/* How the end of the body is found. */
enum http_framing {
    HTTP_BODY_NONE,
    HTTP_BODY_SIZED,
    HTTP_BODY_CHUNKED,
    HTTP_BODY_UNTIL_CLOSE,
};

/* Zero-initialise it. It owns its strings. */
struct http_head {
    char *method, *target; /* of a request; NULL in a response */
    int status;            /* of a response */
    char *reason;          /* NULL stands for the usual phrase */
    struct http_header *headers;
    size_t header_count;

    /* What a reader found. Changing headers does not change these. */
    enum http_framing framing;
    uint64_t body_length; /* for HTTP_BODY_SIZED */
    bool is_1_0;
    bool keep_alive;
    bool upgrade; /* CONNECT, a request with no body that asks for an upgrade, or a 101 response */
};

void http_head_clear(struct http_head *head);
#define AUTO_HEAD __attribute__((cleanup(http_head_clear)))

/* Names match in any letter case. The first value, or NULL. */
const char *http_get(const struct http_head *head, const char *name);
size_t http_count(const struct http_head *head, const char *name);
/* Whether any header of that name has `token`, in any letter case, in its comma-separated list. */
bool http_has_token(const struct http_head *head, const char *name, const char *token);

/*
 * These copy their arguments, which may point into the head. Line breaks in a value become spaces, so
 * that no value can add a header. http_set() replaces all headers of that name.
 */
void http_add(struct http_head *head, const char *name, const char *value);
void http_set(struct http_head *head, const char *name, const char *value);
void http_set_target(struct http_head *head, const char *target);
void http_remove(struct http_head *head, const char *name);
/* Removes what concerns one connection alone, but for Transfer-Encoding: Connection, Upgrade, Proxy-*... */
void http_remove_hop_by_hop(struct http_head *head);

/* Appends the head as HTTP/1.1, with its final blank line. */
void http_head_write(const struct http_head *head, struct buf *out);
