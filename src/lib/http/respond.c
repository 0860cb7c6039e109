#include "lib/http/respond.h"

#include "lib/base/text.h"
#include "lib/http/reader.h"

static const char plain_text[] = "text/plain; charset=utf-8";

void http_respond_with(struct stream *stream, struct http_head *head, const void *body, size_t length)
{
    AUTO_FREE char *size = xasprintf("%zu", length);
    AUTO_BUF struct buf text = {0};
    http_set(head, "Content-Length", size);
    http_set(head, "Connection", "close");
    http_head_write(head, &text);
    stream_write_two(stream, text.data, text.length, body, body ? length : 0);
}

static struct http_head head_for(int status, const char *content_type)
{
    struct http_head head = {.status = status};
    http_add(&head, "Content-Type", content_type);
    http_add(&head, "Cache-Control", "no-store");
    http_add(&head, "X-Content-Type-Options", "nosniff");
    return head;
}

void http_respond(struct stream *stream, int status, const char *content_type, const void *body,
                  size_t length)
{
    AUTO_HEAD struct http_head head = head_for(status, content_type);
    http_respond_with(stream, &head, body, length);
}

void http_respond_text(struct stream *stream, int status, const char *text)
{
    http_respond(stream, status, plain_text, text, strlen(text));
}

void http_refuse(struct stream *stream, const char *method, int status, const struct error *why)
{
    AUTO_FREE char *raw = xasprintf("hutch: %s\n%s%s%s", why->message, *why->hint ? "hint: " : "", why->hint,
                                    *why->hint ? "\n" : "");
    AUTO_FREE char *text = text_printable(raw);
    AUTO_FREE char *message = text_printable(why->message);
    AUTO_HEAD struct http_head head = head_for(status, plain_text);
    /* Clients throw away the body of a failed CONNECT, but many show its status line. */
    if (streq(method, "CONNECT"))
        head.reason = xasprintf("%s (%.*s)", http_reason(status), (int)strcspn(text, "\r\n"), text);
    http_add(&head, HTTP_ERROR_HEADER, message);
    http_respond_with(stream, &head, streq(method, "HEAD") ? NULL : text, strlen(text));
}

void http_respond_error(struct stream *stream, int status, const struct error *why)
{
    http_refuse(stream, "", status, why);
}
