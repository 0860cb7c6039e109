/* HTTP without I/O: the reader, targets, multipart bodies, and the heads of pages that a sandbox serves. */
#include "fuzz.h"

#include "confined/gateway/admission.h"
#include "confined/gateway/ports/served.h"
#include "http_messages.h"
#include "lib/http/asset.h"
#include "lib/http/multipart.h"
#include "lib/http/url.h"

/* A reader that is laxer about line ends finds no other lines in a head that is written out. */
static struct buf write_checked(const struct http_head *head)
{
    struct buf text = {0};
    http_head_write(head, &text);
    size_t returns = 0, newlines = 0;
    for (const char *at = text.data; (at = strpbrk(at, "\r\n")); at++)
        *(*at == '\r' ? &returns : &newlines) += 1;
    REQUIRE(returns == head->header_count + 2 && newlines == returns);
    return text;
}

/* It reads back the same, unless writing it anew takes it over the cap. */
static void check_written(const struct http_head *head)
{
    AUTO_BUF struct buf text = write_checked(head);
    AUTO_MESSAGES struct messages again =
        read_messages(bytes_of(&text), head->method ? HTTP_REQUESTS : HTTP_RESPONSES, WHOLE, NULL);
    REQUIRE(text.length > HTTP_HEAD_MAX || (again.count == 1 && same_head(head, &again.items[0].head)));
}

static void check_reader(struct bytes input, enum http_kind kind)
{
    AUTO_MESSAGES struct messages whole = read_messages(input, kind, WHOLE, NULL);
    AUTO_MESSAGES struct messages pieces = read_messages(input, kind, IN_PIECES, NULL);
    REQUIRE(whole.count == pieces.count && whole.last == pieces.last);
    REQUIRE(streq(whole.err.message, pieces.err.message));
    EXPECT("pipelined-requests", whole.count >= 3 && streq(buf_text(&whole.items[1].body), "abcd"));
    EXPECT("responses", whole.count == 4 && streq(buf_text(&whole.items[3].body), "until the end"));
    for (size_t i = 0; i < whole.count; i++) {
        struct message *message = &whole.items[i], *twin = &pieces.items[i];
        struct http_head *head = &message->head;
        REQUIRE(same_head(head, &twin->head) && message->is_whole == twin->is_whole);
        REQUIRE(same_bytes(bytes_of(&message->body), bytes_of(&twin->body)));
        REQUIRE(http_count(head, "Content-Length") + http_count(head, "Transfer-Encoding") <= 1);
        if (head->framing == HTTP_BODY_SIZED) {
            REQUIRE(head->body_length == strtoull(http_get(head, "Content-Length"), NULL, 10));
            REQUIRE(message->is_whole == (message->body.length == head->body_length));
        }
        check_written(head);
        http_remove_hop_by_hop(head);
        REQUIRE(!http_get(head, "Connection") && !http_get(head, "Proxy-Authorization"));
        check_written(head); /* which also shows that the framing has stayed */
    }
}

static void check_requests(struct bytes input)
{
    check_reader(input, HTTP_REQUESTS);
}

static void check_responses(struct bytes input)
{
    check_reader(input, HTTP_RESPONSES);
}

static void append_encoded(struct buf *out, const char *prefix, const json_t *value)
{
    AUTO_FREE char *text = json_to_bytes(value);
    REQUIRE(text);
    buf_append_text(out, prefix);
    for (const uint8_t *at = (uint8_t *)text; *at; at++)
        buf_append(out, (char[]){'%', "0123456789abcdef"[*at >> 4], "0123456789ABCDEF"[*at & 15]}, 3);
}

/* What was decoded comes back after every byte of it is escaped. */
static void check_target(struct bytes input)
{
    static const char pattern[] = "/a/{name}/b/{rest+}";
    AUTO_FREE char *copy = exact_copy(input);
    free(url_decode(copy, input.length, false));

    AUTO_FREE char *target = text_of(input);
    AUTO_JSON json_t *values = url_match(pattern, target);
    AUTO_JSON json_t *pairs = url_query_pairs(target);
    AUTO_BUF struct buf encoded = {0};
    if (values) {
        append_encoded(&encoded, "/a/", json_object_get(values, "name"));
        append_encoded(&encoded, "/b/", json_object_get(values, "rest"));
    }
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        append_encoded(&encoded, i ? "&" : "?", json_array_get(json_array_get(pairs, i), 0));
        append_encoded(&encoded, "=", json_array_get(json_array_get(pairs, i), 1));
    }
    AUTO_JSON json_t *values_again = url_match(pattern, buf_text(&encoded));
    AUTO_JSON json_t *pairs_again = url_query_pairs(buf_text(&encoded));
    REQUIRE(!values || json_equal(values, values_again));
    REQUIRE(!pairs || json_equal(pairs, pairs_again));
    AUTO_FREE char *value = url_query(target, "x");
    EXPECT("target", streq(json_get_string(values, "name", ""), "one two") && value && streq(value, "1 2"));
    EXPECT("asset", asset_type(target));
    REQUIRE(pairs || !value);

    AUTO_FREE char *within = xasprintf("/%s/", target);
    REQUIRE(!asset_type(target) || (*target != '/' && !strstr(within, "/../")));
}

/* The first line is the Content-Type. */
static struct buf read_multipart(struct bytes input, enum feeding feeding)
{
    AUTO_FREE char *type = take_line(&input);
    AUTO_BUF struct buf data = {0};
    struct buf log = {0};
    struct multipart parts;
    struct error err;
    enum multipart_event event = multipart_init(&parts, type, &err) < 0 ? MULTIPART_ERROR : MULTIPART_MORE;
    while (event != MULTIPART_ERROR && event != MULTIPART_END &&
           (event != MULTIPART_MORE || input.length > 0)) {
        if (event == MULTIPART_MORE) {
            REQUIRE(parts.input.length <= MULTIPART_HEAD_MAX);
            struct bytes piece = take_piece(&input, feeding);
            multipart_feed(&parts, piece.data, piece.length);
        }
        event = multipart_next(&parts, &err);
        if (event == MULTIPART_PART) {
            buf_printf(&log, "[%s, %s]", parts.name ?: "none", parts.filename ?: "none");
        } else if (event == MULTIPART_DATA) {
            buf_append(&data, parts.data, parts.length);
        } else if (event == MULTIPART_PART_END) {
            EXPECT("multipart", streq(buf_text(&data), "data\r\n-"));
            REQUIRE(!memmem(buf_text(&data), data.length, parts.delimiter, strlen(parts.delimiter)));
            buf_append(&log, data.data, data.length);
            buf_clear(&data);
        }
    }
    multipart_finish(&parts);
    buf_printf(&log, "%d", event);
    return log;
}

static void check_multipart(struct bytes input)
{
    require_same_in_pieces(read_multipart, input);
}

static void check_page_request(const struct visit *visit, struct http_head *request)
{
    /* A browser takes two slashes of either kind for the start of a host. */
    AUTO_FREE char *location = served_clean_location(request->target);
    REQUIRE(*location == '/' && location[1] != '/' && location[1] != '\\');

    served_rewrite_request(visit, request);
    AUTO_BUF struct buf written = write_checked(request);
    const char *addresses[] = {location, request->target, http_get(request, "Referer") ?: ""};
    FOR_EACH(address, addresses) {
        const char *query = strchrnul(*address, '?');
        REQUIRE(!after_prefix(query, "?" SERVED_TOKEN_PARAMETER "=") &&
                !strstr(query, "&" SERVED_TOKEN_PARAMETER "="));
    }
    REQUIRE(streq(http_get(request, "Host"), "localhost:8000") && http_count(request, "Cookie") <= 1);
    for (const char *at = http_get(request, "Cookie") ?: ""; *at; at += strcspn(at, ";"))
        REQUIRE(!after_prefix(at += strspn(at, "; \t"), HTTP_ACCESS_COOKIE));
}

static void check_page_response(const struct exposure *exposure, const struct visit *visit,
                                struct http_head *response)
{
    served_rewrite_response(exposure, visit, response);
    REQUIRE(http_get(response, "Content-Security-Policy") && !http_get(response, "Clear-Site-Data"));
    for (size_t i = 0; i < response->header_count; i++) {
        const char *at = response->headers[i].value;
        if (strcasecmp(response->headers[i].name, "Set-Cookie") != 0)
            continue;
        REQUIRE(!after_prefix(at + strspn(at, "= \t"), HTTP_ACCESS_COOKIE));
        while ((at = strchr(at, ';')))
            REQUIRE(strncasecmp(at += strspn(at, "; \t"), "domain", 6) != 0);
    }
}

/* A browser's request for port 8000, then the answer. @NAME@, @TOKEN@ and @COOKIE@ stand for the right ones.
 */
static void check_served(struct bytes input)
{
    static const uint8_t secret[] = "secret";
    static const struct exposure exposure = {7000, .public_host = "hutch.example"};
    static const struct served served = {&exposure, secret, sizeof(secret)};
    struct token name = token_derive(secret, sizeof(secret), "served 8000 name"),
                 token = token_derive(secret, sizeof(secret), "served 8000 token"),
                 cookie = token_derive(secret, sizeof(secret), "served 8000 cookie");
    AUTO_BUF struct buf named = replaced(input, "@NAME@", name.text);
    AUTO_BUF struct buf with_token = replaced(bytes_of(&named), "@TOKEN@", token.text);
    AUTO_BUF struct buf text = replaced(bytes_of(&with_token), "@COOKIE@", cookie.text);
    input = bytes_of(&text);
    struct bytes asked = take_until(&input, NEXT_PART);
    AUTO_MESSAGES struct messages requests = read_messages(asked, HTTP_REQUESTS, WHOLE, NULL);
    struct http_head *request = &requests.items[0].head;
    struct visit visit;
    struct error err;
    if (requests.count == 0)
        return;
    const char *origin = http_get(request, "Origin");
    EXPECT("own-origin", admission_check_source(&exposure, request, &err) == 0);
    if (admission_check_source(&exposure, request, &err) == 0)
        REQUIRE(admission_check_page_source(&exposure, request, &err) == 0 &&
                (!origin || strcasestr(origin, http_get(request, "Host"))));
    if (served_admit(&served, request, &visit, &err) < 0)
        return;
    REQUIRE(visit.thing == 8000 && strcasestr(http_get(request, "Host"), name.text));
    EXPECT("served-by-token", visit.has_token);
    EXPECT("served-by-cookie", !visit.has_token);
    REQUIRE(memmem(asked.data, asked.length, visit.has_token ? token.text : cookie.text, TOKEN_LENGTH));
    check_page_request(&visit, request);
    AUTO_MESSAGES struct messages responses = read_messages(input, HTTP_RESPONSES, WHOLE, NULL);
    if (responses.count > 0)
        check_page_response(&exposure, &visit, &responses.items[0].head);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const checks[])(struct bytes) = {check_requests, check_responses, check_target,
                                                   check_multipart, check_served};
    AUTO_BUF struct buf whole = stretched((struct bytes){(const char *)data, size});
    struct bytes input = bytes_of(&whole);
    unsigned choice = take_choice(&input, COUNT(checks));
    checks[choice](input);
    return 0;
}
