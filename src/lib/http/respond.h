/* Whole responses of our own, each the last on its connection. The caller then closes the stream. */
#pragma once

#include "lib/http/head.h"
#include "lib/io/stream.h"

/* Marks an error as ours rather than the site's, and holds its message. */
#define HTTP_ERROR_HEADER "Hutch-Error"

/* `head` has the status and headers, and gains the length. With `body` NULL, as for HEAD, none is sent. */
void http_respond_with(struct stream *stream, struct http_head *head, const void *body, size_t length);

/* The rest are marked as not to be cached or sniffed. */
void http_respond(struct stream *stream, int status, const char *content_type, const void *body,
                  size_t length);
void http_respond_text(struct stream *stream, int status, const char *text);
/* The error's message and hint, as plain text. */
void http_respond_error(struct stream *stream, int status, const struct error *why);
/* The same, in the form that suits the request's method. */
void http_refuse(struct stream *stream, const char *method, int status, const struct error *why);
