/*
 * The only file that knows http-parser. Distributions build that in its lenient mode, which takes folded
 * headers, spaces in names and any two bytes after a chunk. So it is fed one whole, checked line or one
 * run of body bytes at a time, which also means that no token reaches a callback in parts.
 */
#include "lib/http/reader.h"

#include "lib/base/text.h"

#include <http_parser.h>
#include <strings.h>
#include <sys/param.h>

enum state {
    AT_START_LINE,
    AT_HEADER,
    AT_CHUNK_SIZE,
    AT_CHUNK_END,
    AT_TRAILER,
    IN_BODY,
    AT_END,
    FAILED,
};

struct http_reader {
    http_parser parser;
    enum http_kind kind;
    enum state state;
    struct http_head head;
    struct buf line;
    size_t line_bytes; /* read since the message began, or since its last body byte */
    uint64_t remaining;
    bool no_body, upgrade;
};

static const char token_bytes[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_!#$%&'*+.^`|~";

/* Of a start line: a request's target, or a response's reason. */
static int on_text(http_parser *parser, const char *at, size_t length)
{
    struct http_reader *reader = parser->data;
    char **text = reader->kind == HTTP_REQUESTS ? &reader->head.target : &reader->head.reason;
    free(*text);
    *text = xstrndup(at, length);
    return 0;
}

static int malformed(struct error *err, const char *what)
{
    return fail(err, ERR_INVALID_ARGUMENT, "malformed HTTP: %s", what);
}

static int feed(struct http_reader *reader, const char *data, size_t length, struct error *err)
{
    static const http_parser_settings settings = {.on_url = on_text, .on_status = on_text};
    size_t used = http_parser_execute(&reader->parser, &settings, data, length);
    if (used == length && HTTP_PARSER_ERRNO(&reader->parser) == HPE_OK)
        return 0;
    return malformed(err, http_errno_description(HTTP_PARSER_ERRNO(&reader->parser)));
}

static int read_start_line(struct http_reader *reader, const char *line, struct error *err)
{
    http_head_clear(&reader->head);
    http_parser_init(&reader->parser, reader->kind == HTTP_REQUESTS ? HTTP_REQUEST : HTTP_RESPONSE);
    reader->parser.data = reader;
    if (reader->kind == HTTP_REQUESTS) {
        size_t length = strspn(line, token_bytes);
        if (length == 0 || line[length] != ' ' || strchr(line, '\t'))
            return malformed(err, "invalid request line");
        reader->head.method = xstrndup(line, length);
        line += length;
        /* The library knows a fixed list of methods, of which only CONNECT has a grammar of its own. */
        const char *known = streq(reader->head.method, "CONNECT") ? "CONNECT" : "GET";
        if (feed(reader, known, strlen(known), err) < 0)
            return -1;
    }
    if (feed(reader, line, strlen(line), err) < 0)
        return -1;
    if (reader->parser.http_major != 1)
        return malformed(err, "the version is not 1.0 or 1.1");
    if (reader->kind == HTTP_RESPONSES && reader->parser.status_code < 100)
        return malformed(err, "invalid status");
    reader->head.status = reader->parser.status_code;
    reader->head.is_1_0 = reader->parser.http_minor == 0;
    reader->state = AT_HEADER;
    return 0;
}

static int read_field(struct http_reader *reader, char *line, struct error *err)
{
    char *colon = line + strspn(line, token_bytes);
    if (colon == line || *colon != ':')
        return malformed(err, "invalid header name");
    if (feed(reader, line, strlen(line), err) < 0)
        return -1;
    if (reader->state == AT_TRAILER)
        return 0;
    if (reader->head.header_count == HTTP_HEADERS_MAX)
        return fail(err, ERR_TOO_LARGE, "an HTTP head has more than %d headers", HTTP_HEADERS_MAX);
    *colon = '\0';
    char *value = colon + 1 + strspn(colon + 1, " \t");
    for (char *end = value + strlen(value); end > value && strchr(" \t\r\n", end[-1]);)
        *--end = '\0';
    http_add(&reader->head, line, value);
    return 0;
}

static int find_framing(struct http_reader *reader, struct error *err)
{
    struct http_head *head = &reader->head;
    const char *coding = http_get(head, "Transfer-Encoding"), *length = http_get(head, "Content-Length");
    if (http_count(head, "Transfer-Encoding") + http_count(head, "Content-Length") > 1)
        return malformed(err, "more than one Content-Length or Transfer-Encoding header");
    if (coding && (head->is_1_0 || strcasecmp(coding, "chunked") != 0))
        return malformed(err, "the only transfer coding accepted is chunked, in HTTP/1.1");
    if (length && (!*length || length[strspn(length, "0123456789")]))
        return malformed(err, "invalid Content-Length");

    if (!head->method &&
        (reader->no_body || head->status < 200 || head->status == 204 || head->status == 304))
        head->framing = HTTP_BODY_NONE;
    else if (coding)
        head->framing = HTTP_BODY_CHUNKED;
    else if (length)
        head->framing = reader->parser.content_length > 0 ? HTTP_BODY_SIZED : HTTP_BODY_NONE;
    else
        head->framing = head->method ? HTTP_BODY_NONE : HTTP_BODY_UNTIL_CLOSE;
    head->body_length = head->framing == HTTP_BODY_SIZED ? reader->parser.content_length : 0;
    return 0;
}

static int end_head(struct http_reader *reader, struct error *err)
{
    static const enum state next[] = {[HTTP_BODY_NONE] = AT_END,
                                      [HTTP_BODY_SIZED] = IN_BODY,
                                      [HTTP_BODY_CHUNKED] = AT_CHUNK_SIZE,
                                      [HTTP_BODY_UNTIL_CLOSE] = IN_BODY};
    struct http_head *head = &reader->head;
    if (find_framing(reader, err) < 0)
        return -1;
    bool has_body = head->framing != HTTP_BODY_NONE;
    bool connect = head->method && streq(head->method, "CONNECT");
    if (connect && has_body)
        return malformed(err, "CONNECT with a body");
    if (head->method && http_count(head, "Host") > 1)
        return malformed(err, "more than one Host header");
    /* Past the head, the library is needed only for the sizes of chunks. */
    if (head->framing == HTTP_BODY_CHUNKED && feed(reader, "\r\n", 2, err) < 0)
        return -1;

    bool asks = http_get(head, "Upgrade") && http_has_token(head, "Connection", "upgrade");
    head->upgrade = head->method ? connect || (asks && !has_body && !head->is_1_0) : head->status == 101;
    head->keep_alive = head->framing != HTTP_BODY_UNTIL_CLOSE &&
                       !http_has_token(head, "Connection", "close") &&
                       (!head->is_1_0 || http_has_token(head, "Connection", "keep-alive"));
    reader->upgrade = head->upgrade;
    reader->remaining = head->framing == HTTP_BODY_UNTIL_CLOSE ? UINT64_MAX : head->body_length;
    reader->state = next[head->framing];
    reader->line_bytes = 0;
    return 0;
}

static int read_chunk_size(struct http_reader *reader, const char *line, struct error *err)
{
    const char *after = line + strspn(line, "0123456789abcdefABCDEF");
    if (after == line || !strchr(";\r", after[strspn(after, " ")]))
        return malformed(err, "invalid chunk size");
    if (feed(reader, line, strlen(line), err) < 0)
        return -1;
    reader->remaining = reader->parser.content_length;
    reader->state = reader->remaining > 0 ? IN_BODY : AT_TRAILER;
    return 0;
}

/* Takes the line in reader->line. A bare LF may end a line of the head, which is written out anew. */
static int read_line(struct http_reader *reader, struct error *err)
{
    char *line = reader->line.data;
    bool blank = streq(line, "\r\n") || streq(line, "\n");
    bool crlf = reader->line.length >= 2 && line[reader->line.length - 2] == '\r';
    for (size_t i = 0; i < reader->line.length - 1 - crlf; i++)
        if (((unsigned char)line[i] < ' ' && line[i] != '\t') || line[i] == 0x7f)
            return malformed(err, "a control byte");
    if (reader->state == AT_START_LINE)
        return blank ? 0 : read_start_line(reader, line, err);
    if (reader->state == AT_HEADER)
        return blank ? end_head(reader, err) : read_field(reader, line, err);
    if (!crlf)
        return malformed(err, "a line of a chunked body does not end with CRLF");
    if (reader->state == AT_CHUNK_SIZE)
        return read_chunk_size(reader, line, err);
    if (reader->state == AT_CHUNK_END) {
        reader->state = AT_CHUNK_SIZE;
        return blank ? feed(reader, line, 2, err) : malformed(err, "a chunk is longer than its size");
    }
    if (!blank)
        return read_field(reader, line, err);
    reader->state = AT_END;
    return 0;
}

static struct http_piece failed(struct http_reader *reader)
{
    reader->state = FAILED;
    return (struct http_piece){HTTP_READ_FAILED};
}

static struct http_piece read_body(struct http_reader *reader, const char *data, size_t used, size_t length,
                                   struct error *err)
{
    bool chunked = reader->head.framing == HTTP_BODY_CHUNKED;
    size_t size = (size_t)MIN((uint64_t)(length - used), reader->remaining);
    if (chunked && feed(reader, data + used, size, err) < 0)
        return failed(reader);
    reader->line_bytes = 0;
    reader->remaining -= size;
    if (reader->remaining == 0)
        reader->state = chunked ? AT_CHUNK_END : AT_END;
    return (struct http_piece){HTTP_READ_BODY, used + size, data + used, size};
}

static struct http_piece end_message(struct http_reader *reader, size_t used)
{
    reader->state = AT_START_LINE;
    reader->line_bytes = 0;
    return (struct http_piece){reader->upgrade ? HTTP_READ_UPGRADE : HTTP_READ_END, used};
}

static struct http_piece end_input(struct http_reader *reader, size_t used, struct error *err)
{
    if (reader->state == AT_START_LINE && reader->line.length == 0)
        return (struct http_piece){HTTP_READ_CLOSED, used};
    if (reader->state == IN_BODY && reader->head.framing == HTTP_BODY_UNTIL_CLOSE)
        return end_message(reader, used);
    fail(err, ERR_UNAVAILABLE, "the connection ended within an HTTP message");
    return failed(reader);
}

struct http_piece http_read(struct http_reader *reader, const char *data, size_t length, bool last,
                            struct error *err)
{
    if (reader->state == FAILED) {
        malformed(err, "an earlier message was refused");
        return failed(reader);
    }
    for (size_t used = 0;;) {
        if (reader->state == AT_END)
            return end_message(reader, used);
        if (used == length)
            return last ? end_input(reader, used, err) : (struct http_piece){HTTP_READ_MORE, used};
        if (reader->state == IN_BODY)
            return read_body(reader, data, used, length, err);

        const char *newline = memchr(data + used, '\n', length - used);
        size_t size = newline ? (size_t)(newline + 1 - (data + used)) : length - used;
        reader->line_bytes += size;
        if (reader->line_bytes > HTTP_HEAD_MAX) {
            fail(err, ERR_TOO_LARGE, "an HTTP head or trailer is larger than %d KiB", HTTP_HEAD_MAX >> 10);
            return failed(reader);
        }
        buf_append(&reader->line, data + used, size);
        used += size;
        if (!newline)
            continue;
        bool in_head = reader->state == AT_HEADER;
        if (read_line(reader, err) < 0)
            return failed(reader);
        buf_clear(&reader->line);
        if (in_head && reader->state != AT_HEADER)
            return (struct http_piece){HTTP_READ_HEAD, used};
    }
}

struct http_reader *http_reader_create(enum http_kind kind)
{
    struct http_reader *reader = NEW(struct http_reader);
    reader->kind = kind;
    return reader;
}

void http_reader_destroy(struct http_reader *reader)
{
    if (!reader)
        return;
    http_head_clear(&reader->head);
    buf_clear(&reader->line);
    free(reader);
}

struct http_head *http_reader_head(struct http_reader *reader)
{
    return &reader->head;
}

void http_reader_expect_no_body(struct http_reader *reader, bool no_body)
{
    reader->no_body = no_body;
}

const char *http_reason(int status)
{
    return http_status_str((enum http_status)status);
}
