/*
 * A placeholder is not as long as its value, and a compressed body cannot be changed in place, but the head
 * that states the length and the coding goes first. So a body is carried in one of three ways.
 */
#include "confined/secrets/filters.h"
#include "confined/secrets/masker.h"
#include "confined/secrets/websocket_filter.h"
#include "lib/base/text.h"
#include "lib/http/inflater.h"
#include "lib/io/stream_backend.h"

#include <sys/param.h>

enum {
    HOLD_MAX = 1 << 20,
    COMPRESSED_PIECE_MAX = 256, /* which decodes to at most 258 KiB */
    BLOCK_HEAD_MAX = 1024,      /* the tables of a deflate block, which may lie within a value */
    HARMLESS_MAX = 3,           /* bytes that begin a match, passed on if the body breaks off after them */
};

enum carriage {
    /* With its head, until it is whole: then it goes as it came, or masked and with its new length. */
    HELD,
    /* Masked, decoded and with no stated length. For text, whose readers do not mind. */
    REWRITTEN,
    /* With its length and coding. A replacement is fitted to that, and in a compressed body is a failure. */
    PRESERVED,
};

struct reply_filter {
    struct http_filter filter;
    struct http_head *response;
    enum carriage carriage, streamed; /* now, and once it can be held no longer */
    bool asked_for_coding, is_range;
    struct masker masker;
    struct buf masked; /* while HELD */

    struct inflater *inflater;
    struct buf compressed;           /* not yet known to be free of secrets */
    struct masker compressed_masker; /* for gzip's own fields, such as the file's name */

    struct websocket_filter websocket;
};

static const char *const readable_codings[] = {"gzip", "x-gzip", "deflate"};
/* With a sign before "xml", as office documents are "openxmlformats". */
static const char *const text_types[] = {"text/", "json", "/xml", "+xml", "javascript", "yaml", "urlencoded"};
/* The reader has checked these, or the forwarder wrote them. A short value must not spoil them. */
static const char *const framing_headers[] = {"Connection", "Content-Length", "Transfer-Encoding"};

static struct reply_filter *self_of(struct http_filter *filter)
{
    return (struct reply_filter *)filter;
}

static void mask_in_place(const struct masker *like, char **text)
{
    AUTO_FREE char *old = *text;
    *text = old ? mask_text(like->set, like->is_unverified, old) : NULL;
}

static void mask_head(const struct masker *like, struct http_head *head)
{
    mask_in_place(like, &head->reason);
    for (size_t i = 0; i < head->header_count; i++) {
        struct http_header *header = &head->headers[i];
        bool frames = false;
        FOR_EACH(name, framing_headers)
            frames |= strcasecmp(header->name, *name) == 0;
        if (frames)
            continue;
        mask_in_place(like, &header->name);
        mask_in_place(like, &header->value);
    }
}

static void remove_digests(struct http_head *response)
{
    http_remove(response, "Content-MD5");
    http_remove(response, "Content-Digest");
}

static size_t matches(const struct reply_filter *self)
{
    return self->masker.matches + self->compressed_masker.matches;
}

static void pass_checked(struct reply_filter *self, struct buf *out)
{
    size_t length = self->compressed.length;
    if (self->masker.held.length > 0 || self->compressed_masker.held.length > 0)
        length -= self->masker.is_unverified ? MIN(length, mask_set_reach(self->masker.set) + BLOCK_HEAD_MAX)
                                             : length;
    buf_append(out, self->compressed.data, length);
    buf_consume(&self->compressed, length);
}

/* Lets go of the head, and of what was held with it. */
static void settle(struct reply_filter *self, enum carriage carriage, struct buf *out)
{
    self->carriage = carriage;
    self->filter.holds_head = false;
    self->masker.keeps_length = carriage == PRESERVED;
    if (carriage == REWRITTEN) {
        http_remove(self->response, "Content-Length");
        http_remove(self->response, "Content-Encoding");
        if (self->inflater || matches(self) > 0)
            remove_digests(self->response);
        buf_clear(&self->compressed);
    }
    if (carriage == PRESERVED && self->inflater)
        pass_checked(self, out);
    else
        buf_append(out, self->masked.data, self->masked.length);
    buf_clear(&self->masked);
}

static void release(struct http_filter *filter, struct buf *out)
{
    struct reply_filter *self = self_of(filter);
    if (filter->holds_head)
        settle(self, matches(self) > 0 ? REWRITTEN : self->streamed, out);
    else if (self->masker.is_unverified && self->carriage == REWRITTEN)
        masker_release(&self->masker, 0, out);
}

static int open_coding(struct reply_filter *self, struct error *err)
{
    const char *coding = http_get(self->response, "Content-Encoding") ?: "";
    bool is_single = http_count(self->response, "Content-Encoding") <= 1;
    if (is_single && (!*coding || strcasecmp(coding, "identity") == 0))
        return 0;
    FOR_EACH(readable, readable_codings) {
        if (is_single && strcasecmp(coding, *readable) == 0) {
            self->filter.piece_max = COMPRESSED_PIECE_MAX;
            self->inflater = inflater_create();
            return 0;
        }
    }
    return fail(err, ERR_DENIED,
                "its Content-Encoding is neither gzip nor deflate, so it cannot be checked for secrets");
}

static bool is_range(const struct http_head *response)
{
    return (response->status == 200 || response->status == 206) &&
           strncasecmp(http_get(response, "Content-Range") ?: "", "bytes", strlen("bytes")) == 0;
}

static bool is_text(const struct http_head *response)
{
    const char *type = http_get(response, "Content-Type") ?: "text/plain";
    FOR_EACH(part, text_types)
        if (strcasestr(type, *part))
            return true;
    return false;
}

static void choose_carriage(struct reply_filter *self)
{
    const struct http_head *response = self->response;
    bool is_sized = response->framing == HTTP_BODY_SIZED;
    /* What comes compressed unasked is a file that was stored so, and its reader may want just that. */
    bool is_file = !is_text(response) || (self->inflater && is_sized && !self->asked_for_coding);
    bool has_form_to_keep = is_sized || (self->inflater && is_file);
    self->streamed = self->is_range || (is_file && has_form_to_keep) ? PRESERVED : REWRITTEN;
    self->filter.holds_head = has_form_to_keep && !self->is_range && response->body_length <= HOLD_MAX &&
                              !strcasestr(http_get(response, "Content-Type") ?: "", "event-stream");
}

static int on_head(struct http_filter *filter, struct http_head *response, struct error *err)
{
    struct reply_filter *self = self_of(filter);
    self->response = response;
    bool has_body = response->framing != HTTP_BODY_NONE;
    if (response->upgrade && http_get(response, "Sec-WebSocket-Extensions"))
        return fail(err, ERR_DENIED, "it chose a WebSocket extension that was not offered");
    if (has_body && open_coding(self, err) < 0)
        return -1;
    self->is_range = has_body && is_range(response);
    if (self->is_range)
        remove_digests(response);
    if (has_body)
        choose_carriage(self);
    if (has_body && !filter->holds_head)
        settle(self, self->streamed, NULL);
    mask_head(&self->masker, response);
    return 0;
}

static int pass_preserved(struct reply_filter *self, const char *plain, size_t length, bool last,
                          struct buf *out, struct error *err)
{
    masker_feed(&self->masker, plain, length, last, self->inflater ? NULL : out);
    if (self->inflater && (matches(self) > 0 || self->compressed.length > (size_t)2 * HOLD_MAX))
        return fail(err, ERR_DENIED, "a compressed download holds a secret");
    if (self->inflater)
        pass_checked(self, out);
    return 0;
}

static int pass(struct reply_filter *self, const char *data, size_t length, bool last, struct buf *out,
                struct error *err)
{
    AUTO_BUF struct buf decoded = {0};
    if (self->inflater) {
        if (inflater_feed(self->inflater, data, length, &decoded, err) < 0)
            return -1;
        if (self->carriage != REWRITTEN) {
            buf_append(&self->compressed, data, length);
            masker_feed(&self->compressed_masker, data, length, last, NULL);
        }
        data = buf_text(&decoded);
        length = decoded.length;
    }
    self->filter.work += length + self->masker.held.length + 1;
    if (self->carriage == PRESERVED)
        return pass_preserved(self, data, length, last, out, err);
    masker_feed(&self->masker, data, length, last, self->carriage == HELD ? &self->masked : out);
    return 0;
}

static int on_body(struct http_filter *filter, const char *data, size_t length, struct buf *out,
                   struct error *err)
{
    struct reply_filter *self = self_of(filter);
    if (pass(self, data, length, false, out, err) < 0)
        return -1;
    if (filter->holds_head &&
        (self->masked.length > HOLD_MAX || self->compressed.length > HOLD_MAX || streams_crowded()))
        release(filter, out);
    /* It may be a stream of events, whose reader cannot wait for a pause. */
    if (self->masker.is_unverified && self->carriage == REWRITTEN &&
        self->response->framing != HTTP_BODY_SIZED)
        masker_release(&self->masker, masker_last_word(&self->masker), out);
    return 0;
}

static int on_end(struct http_filter *filter, bool whole, struct buf *out, struct error *err)
{
    struct reply_filter *self = self_of(filter);
    if (self->response->framing == HTTP_BODY_NONE)
        return 0;
    bool is_cut = !whole || (self->inflater && !inflater_is_whole(self->inflater));
    if ((!is_cut || self->masker.is_unverified || self->masker.held.length <= HARMLESS_MAX) &&
        pass(self, "", 0, true, out, err) < 0)
        return -1;
    if (filter->holds_head) {
        AUTO_FREE char *length = xasprintf("%zu", self->masked.length);
        settle(self, matches(self) > 0 ? REWRITTEN : PRESERVED, out);
        if (self->carriage == REWRITTEN && !is_cut && self->response->framing == HTTP_BODY_SIZED)
            http_add(self->response, "Content-Length", length);
    }
    /* Only the client's own decoder could have told it so. */
    if (whole && is_cut && (self->carriage == REWRITTEN || (self->compressed.length > 0 && !self->is_range)))
        return fail(err, ERR_UNAVAILABLE, "its compressed body is cut short");
    return 0;
}

static bool on_switched(void *context, const char *data, size_t length, bool last, struct buf *out)
{
    return websocket_filter_feed(&self_of(context)->websocket, data, length, last, out);
}

static void destroy(struct http_filter *filter)
{
    struct reply_filter *self = self_of(filter);
    masker_finish(&self->masker);
    masker_finish(&self->compressed_masker);
    buf_clear(&self->masked);
    buf_clear(&self->compressed);
    inflater_destroy(self->inflater);
    websocket_filter_finish(&self->websocket);
    free(self);
}

/* Keeps the codings that can be read, with their weights. Returns whether there are any. */
static bool restrict_codings(struct http_head *request)
{
    AUTO_FREE char *list = xstrdup(http_get(request, "Accept-Encoding") ?: "");
    AUTO_BUF struct buf kept = {0};
    for (char *rest = list, *item; (item = strsep(&rest, ","));) {
        item += strspn(item, " \t");
        FOR_EACH(coding, readable_codings)
            if (strcspn(item, " \t;") == strlen(*coding) && strncasecmp(item, *coding, strlen(*coding)) == 0)
                buf_printf(&kept, "%s%s", kept.length ? ", " : "", item);
    }
    http_set(request, "Accept-Encoding", kept.length ? kept.data : "identity");
    return kept.length > 0;
}

/* Other protocols, and WebSocket's extensions, compress in ways of their own. A server may decline any. */
static void restrict_upgrade(struct http_head *request)
{
    http_remove(request, "Sec-WebSocket-Extensions");
    if (!request->upgrade || strcasecmp(http_get(request, "Upgrade") ?: "", "websocket") == 0)
        return;
    request->upgrade = false;
    http_remove(request, "Connection");
    http_remove(request, "Upgrade");
}

/* It also changes the request, so that it asks for nothing that cannot be checked. */
int filter_mask(struct origin *origin, struct http_head *request, struct http_filter **reply,
                struct error *err)
{
    static const struct http_filter_ops ops = {on_head, destroy, NULL, on_body, release, on_end, on_switched};
    struct masker masker = {origin->masks, !origin->is_verified};
    struct reply_filter *self = NEW(struct reply_filter);
    *self = (struct reply_filter){
        .filter = {&ops, *reply}, .masker = masker, .compressed_masker = masker, .websocket = {masker}};
    self->asked_for_coding = restrict_codings(request);
    restrict_upgrade(request);
    *reply = &self->filter;
    return 0;
}
