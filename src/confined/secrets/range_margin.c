#include "confined/secrets/range_margin.h"

#include "confined/secrets/filters.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#define UNBOUNDED (UINT64_C(1) << 62)

/* Azure's clients use the first, which wins over the second. */
static const char *const range_headers[] = {"x-ms-range", "Range"};

static bool take_text(const char **at, const char *text)
{
    bool found = strncasecmp(*at, text, strlen(text)) == 0;
    if (found)
        *at += strlen(text) + strspn(*at + strlen(text), " ");
    return found;
}

static bool take_number(const char **at, uint64_t *number)
{
    if (!isdigit((unsigned char)**at))
        return false;
    uint64_t parsed = strtoull(*at, (char **)at, 10);
    *number = MIN(parsed, UNBOUNDED);
    return true;
}

static uint64_t minus(uint64_t number, uint64_t amount)
{
    return number - MIN(number, amount);
}

static bool parse_request(const char *at, struct range_margin *range)
{
    range->last = UNBOUNDED;
    range->is_suffix = !take_number(&at, &range->first);
    return take_text(&at, "-") && (take_number(&at, &range->last) || !range->is_suffix) && !*at &&
           range->first <= range->last;
}

void range_widen(struct range_margin *range, struct http_head *request, uint64_t margin)
{
    const char *name = http_get(request, range_headers[0]) ? range_headers[0] : range_headers[1];
    const char *at = http_get(request, name);
    if (!at || !streq(request->method, "GET") || !take_text(&at, "bytes="))
        return;
    bool is_single = parse_request(at, range);
    FOR_EACH(header, range_headers)
        if (!is_single || *header != name)
            http_remove(request, *header);
    if (!is_single)
        return;
    range->margin = MAX(margin, 1);
    AUTO_BUF struct buf text = {0};
    buf_append_text(&text, "bytes=");
    if (!range->is_suffix)
        buf_printf(&text, "%" PRIu64, minus(range->first, range->margin));
    buf_append_text(&text, "-");
    if (range->last < UNBOUNDED || range->is_suffix)
        buf_printf(&text, "%" PRIu64, range->last + range->margin);
    http_set(request, name, buf_text(&text));
}

bool range_is_answered(const struct range_margin *range, const struct http_head *response)
{
    const char *extent = http_get(response, "Content-Range") ?: "";
    const char *type = http_get(response, "Content-Type") ?: "";
    if (response->status == 200) /* as a few servers answer */
        return range->margin && *extent;
    return response->status == 206 &&
           (range->margin || take_text(&extent, "bytes") || take_text(&type, "multipart/byteranges"));
}

struct extent {
    uint64_t first, last, total; /* which is UNBOUNDED if the server does not know it */
};

static bool parse_response(const char *at, struct extent *got)
{
    got->total = UNBOUNDED;
    return at && take_text(&at, "bytes") && take_number(&at, &got->first) && take_text(&at, "-") &&
           take_number(&at, &got->last) && take_text(&at, "/") &&
           (take_number(&at, &got->total) || take_text(&at, "*")) && !*at && got->first <= got->last &&
           got->last < got->total;
}

static void describe(struct http_head *response, const struct extent *part, uint64_t size)
{
    AUTO_FREE char *total = part->total == UNBOUNDED ? xstrdup("*") : xasprintf("%" PRIu64, part->total);
    AUTO_FREE char *extent =
        size ? xasprintf("bytes %" PRIu64 "-%" PRIu64 "/%s", part->first, part->last, total)
             : xasprintf("bytes */%s", total);
    AUTO_FREE char *length = xasprintf("%" PRIu64, size);
    http_set(response, "Content-Range", extent);
    if (http_get(response, "Content-Length"))
        http_set(response, "Content-Length", length);
    if (size == 0) {
        response->status = 416;
        free(TAKE(response->reason));
    }
}

static int lacks_margins(struct error *err)
{
    fail(err, ERR_DENIED, "it sent a range of bytes that could hold a part of a secret");
    return error_hint(err, "ask for the whole, or for one range with GET and a Range header");
}

int range_narrow(struct range_margin *range, struct http_head *response, struct error *err)
{
    struct extent got;
    if (!parse_response(http_get(response, "Content-Range"), &got) ||
        (response->framing == HTTP_BODY_SIZED && response->body_length != got.last - got.first + 1))
        return lacks_margins(err);
    bool is_at_end = got.last + 1 == got.total ||
                     (got.total == UNBOUNDED && (range->is_suffix || got.last < range->last + range->margin));
    struct extent part = {range->first, range->last, got.total};
    if (!range->margin)
        part = (struct extent){0, got.last, got.total};
    else if (range->is_suffix)
        part = (struct extent){minus(got.last + 1, range->last), got.last, got.total};
    if (got.first > minus(part.first, range->margin) ||
        (!is_at_end && (!range->margin || range->is_suffix || got.last < part.first + range->margin)))
        return lacks_margins(err);
    /* A server may send less than it was asked for. */
    part.last = MIN(part.last, is_at_end ? got.last : got.last - range->margin);
    range->skip = part.first - got.first;
    range->keep = minus(part.last + 1, part.first);
    describe(response, &part, range->keep);
    return 0;
}

static int on_head(struct http_filter *filter, struct http_head *response, struct error *err)
{
    struct range_margin *range = (struct range_margin *)filter;
    if (response->framing == HTTP_BODY_NONE || !range_is_answered(range, response))
        return 0;
    if (range_narrow(range, response, err) < 0)
        return -1;
    const char *coding = http_get(response, "Content-Encoding") ?: "";
    if (*coding && strcasecmp(coding, "identity") != 0 && range->keep > 0 &&
        !after_prefix(http_get(response, "Content-Range"), "bytes 0-"))
        return fail(err, ERR_DENIED, "the middle of a compressed body cannot be checked for secrets");
    return 0;
}

static void cut_margins(struct http_filter *filter, struct buf *piece)
{
    struct range_margin *range = (struct range_margin *)filter;
    size_t skipped = (size_t)MIN(range->skip, piece->length);
    buf_consume(piece, skipped);
    buf_truncate(piece, (size_t)MIN(range->keep, piece->length));
    range->skip -= skipped;
    range->keep -= piece->length;
}

static void destroy(struct http_filter *filter)
{
    free(filter);
}

int filter_range(struct origin *origin, struct http_head *request, struct http_filter **reply,
                 struct error *err)
{
    static const struct http_filter_ops ops = {on_head, destroy, cut_margins};
    struct range_margin *range = NEW(struct range_margin);
    *range = (struct range_margin){{&ops, *reply}, .keep = UINT64_MAX};
    range_widen(range, request, mask_set_reach(origin->masks));
    if (range->margin)
        http_set(request, "Accept-Encoding", "identity");
    *reply = &range->filter;
    return 0;
}
