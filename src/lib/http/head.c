#include "lib/http/head.h"

#include "lib/http/reader.h"

#include <string.h>
#include <strings.h>

static const char *const hop_by_hop[] = {
    "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection", "TE",
    "Trailer",    "Upgrade",
};

/* A sender that lists these in Connection must not get a message reframed or sent elsewhere. */
static const char *const end_to_end[] = {"Content-Length", "Host", "Transfer-Encoding"};

static bool is_named(const struct http_header *header, const char *name)
{
    return strcasecmp(header->name, name) == 0;
}

static void header_free(struct http_header *header)
{
    free(header->name);
    free(header->value);
}

void http_head_clear(struct http_head *head)
{
    for (size_t i = 0; i < head->header_count; i++)
        header_free(&head->headers[i]);
    free(head->headers);
    free(head->method);
    free(head->target);
    free(head->reason);
    *head = (struct http_head){0};
}

const char *http_get(const struct http_head *head, const char *name)
{
    for (size_t i = 0; i < head->header_count; i++)
        if (is_named(&head->headers[i], name))
            return head->headers[i].value;
    return NULL;
}

size_t http_count(const struct http_head *head, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < head->header_count; i++)
        count += is_named(&head->headers[i], name);
    return count;
}

static bool list_has(const char *list, const char *token)
{
    size_t length = strlen(token);
    for (; *(list += strspn(list, ", \t")); list += strcspn(list, ",")) {
        if (strncasecmp(list, token, length) != 0)
            continue;
        char next = list[length + strspn(list + length, " \t")];
        if (next == ',' || next == '\0')
            return true;
    }
    return false;
}

bool http_has_token(const struct http_head *head, const char *name, const char *token)
{
    for (size_t i = 0; i < head->header_count; i++)
        if (is_named(&head->headers[i], name) && list_has(head->headers[i].value, token))
            return true;
    return false;
}

void http_add(struct http_head *head, const char *name, const char *value)
{
    struct http_header header = {xstrdup(name), xstrdup(value)};
    for (char *at = header.value; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    head->headers = xrealloc(head->headers, (head->header_count + 1) * sizeof(header));
    head->headers[head->header_count++] = header;
}

static void remove_at(struct http_head *head, size_t index)
{
    struct http_header *header = &head->headers[index];
    header_free(header);
    memmove(header, header + 1, (--head->header_count - index) * sizeof(*header));
}

/* The header keeps its place, as some servers judge a client by the order. */
void http_set(struct http_head *head, const char *name, const char *value)
{
    http_add(head, name, value);
    size_t kept = head->header_count - 1;
    for (size_t i = kept; i-- > 0;) {
        if (!is_named(&head->headers[i], head->headers[kept].name))
            continue;
        struct http_header old = head->headers[i];
        head->headers[i] = head->headers[kept];
        head->headers[kept] = old;
        remove_at(head, kept);
        kept = i;
    }
}

void http_set_target(struct http_head *head, const char *target)
{
    char *copy = xstrdup(target);
    free(head->target);
    head->target = copy;
}

void http_remove(struct http_head *head, const char *name)
{
    for (size_t i = head->header_count; i-- > 0;)
        if (is_named(&head->headers[i], name))
            remove_at(head, i);
}

static int compare_names(const void *one, const void *other)
{
    return strcasecmp(*(char *const *)one, *(char *const *)other);
}

static bool is_hop_by_hop(const struct http_header *header, char *const *listed, size_t count)
{
    FOR_EACH(name, end_to_end)
        if (is_named(header, *name))
            return false;
    FOR_EACH(name, hop_by_hop)
        if (is_named(header, *name))
            return true;
    return bsearch(&header->name, listed, count, sizeof(*listed), compare_names);
}

/* The names in Connection are sorted, as a sender can give thousands of them and hundreds of headers. */
void http_remove_hop_by_hop(struct http_head *head)
{
    AUTO_BUF struct buf list = {0};
    for (size_t i = 0; i < head->header_count; i++)
        if (is_named(&head->headers[i], "Connection"))
            buf_printf(&list, "%s,", head->headers[i].value);
    AUTO_FREE char **listed = xcalloc(list.length / 2, sizeof(*listed));
    size_t count = 0;
    for (char *rest = list.data, *name; (name = strsep(&rest, ", \t"));)
        if (*name)
            listed[count++] = name;
    qsort(listed, count, sizeof(*listed), compare_names);
    for (size_t i = head->header_count; i-- > 0;)
        if (is_hop_by_hop(&head->headers[i], listed, count))
            remove_at(head, i);
}

void http_head_write(const struct http_head *head, struct buf *out)
{
    if (head->method)
        buf_printf(out, "%s %s HTTP/1.1\r\n", head->method, head->target);
    else
        buf_printf(out, "HTTP/1.1 %d %s\r\n", head->status, head->reason ?: http_reason(head->status));
    for (size_t i = 0; i < head->header_count; i++)
        buf_printf(out, "%s: %s\r\n", head->headers[i].name, head->headers[i].value);
    buf_append_text(out, "\r\n");
}
