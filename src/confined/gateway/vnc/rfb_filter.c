/* RFB has no framing but each message's own layout, so one that is not in the table cannot be skipped. */
#include "confined/gateway/vnc/rfb_filter.h"

#include "confined/gateway/vnc/rfb_numbers.h"

#include <nettle/macros.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum {
    SET_PIXEL_FORMAT = 0,
    SET_ENCODINGS = 2,
    UPDATE_REQUEST = 3,
    KEY = 4,
    POINTER = 5,
    CLIPBOARD = 6,
    CONTINUOUS_UPDATES = 150,
    FENCE = 248,
    XVP = 250,
    RESIZE = 251,
    EXTENDED_KEY = 255,
};

enum {
    FENCE_MAX = 64,
    POINTER_IS_EXTENDED = 0x80, /* otherwise, this bit is the back button */
    /* The flags of an extended clipboard message. */
    CLIPBOARD_TEXT = 1,
    CLIPBOARD_FORMATS = 0xffff,
    CLIPBOARD_CAPABILITIES = 1 << 24,
    CLIPBOARD_NOTIFY = 1 << 27,
    CLIPBOARD_PROVIDE = 1 << 28,
};

static const uint32_t clipboard_actions = 0xff000000;
static const uint32_t encoding_extended_clipboard = 0xc0a1e5ce, encoding_extended_pointer = (uint32_t)-316;

struct held_key {
    uint32_t symbol, code; /* `code` is 0 unless it came in an extended message */
};

struct rfb_filter {
    bool watcher, has_control;
    bool extended_pointer; /* the client has asked for it */

    struct buf message;
    bool had_control; /* for every byte of it so far */
    size_t to_skip;

    struct held_key keys[RFB_KEYS_HELD_MAX];
    size_t key_count;
    uint8_t pointer[6];     /* the last pointer message that was passed */
    bool clipboard_offered; /* and not yet provided */
};

static void put_clipboard_head(struct buf *out, uint32_t length, uint32_t flags)
{
    put_32(out, CLIPBOARD << 24);
    put_32(out, -length);
    put_32(out, flags);
}

static bool is_extended_clipboard(const uint8_t *message)
{
    return message[4] & 0x80;
}

/* A server reads what the flags call for and takes any excess for new messages, so there must be none. */
static size_t measure_clipboard(const uint8_t *message, size_t have)
{
    uint32_t length = READ_UINT32(message + 4);
    if (!is_extended_clipboard(message))
        return 8 + (size_t)length;
    length = -length;
    if (length < 4)
        return 0;
    if (have < 12)
        return 12;
    uint32_t flags = READ_UINT32(message + 8);
    uint32_t sizes =
        flags & CLIPBOARD_CAPABILITIES ? (uint32_t)__builtin_popcount(flags & CLIPBOARD_FORMATS) : 0;
    return (flags & clipboard_actions) == CLIPBOARD_PROVIDE || length == 4 + 4 * sizes ? 8 + (size_t)length
                                                                                       : 0;
}

/* The size of the whole message, as far as the `have` bytes of its head or more tell, or 0 if it is bad. */
static size_t measure(const struct rfb_filter *filter, const uint8_t *message, size_t have, size_t head)
{
    switch (message[0]) {
    case SET_ENCODINGS:
        return READ_UINT16(message + 2) <= RFB_ENCODINGS_MAX ? 4 + 4 * (size_t)READ_UINT16(message + 2) : 0;
    case POINTER:
        return filter->extended_pointer && (message[1] & POINTER_IS_EXTENDED) ? 7 : 6;
    case CLIPBOARD:
        return measure_clipboard(message, have);
    case FENCE:
        return message[8] <= FENCE_MAX ? 9 + (size_t)message[8] : 0;
    case RESIZE:
        return 8 + 16 * (size_t)message[6];
    case EXTENDED_KEY: /* the type is shared with other messages of QEMU's */
        return message[1] == 0 ? 12 : 0;
    default:
        return head;
    }
}

static void pass(struct rfb_filter *filter, const uint8_t *message, struct buf *out)
{
    buf_append(out, message, filter->message.length);
}

/*
 * A server sends its clipboard unasked, unless the client has the extended clipboard and takes notices only.
 * So that is what a watcher is made to have, and its requests never pass. The extended pointer is hidden from
 * the server, as whether it accepts that would decide how long a pointer message is.
 */
static void put_encodings(struct rfb_filter *filter, const uint8_t *list, size_t count, struct buf *out)
{
    AUTO_BUF struct buf kept = {0};
    filter->extended_pointer = false;
    for (size_t i = 0; i < count; i++) {
        uint32_t encoding = READ_UINT32(list + 4 * i);
        if (encoding == encoding_extended_pointer)
            filter->extended_pointer = true;
        else if (encoding != encoding_extended_clipboard || !filter->watcher)
            put_32(&kept, encoding);
    }
    if (filter->watcher)
        put_32(&kept, encoding_extended_clipboard);
    put_16(out, SET_ENCODINGS << 8);
    put_16(out, kept.length / 4);
    buf_append(out, kept.data, kept.length);
}

static void pass_encodings(struct rfb_filter *filter, const uint8_t *message, struct buf *out)
{
    put_encodings(filter, message + 4, READ_UINT16(message + 2), out);
}

/* Returns false for a press that cannot be remembered, and so could not be released. */
static bool note_key(struct rfb_filter *filter, struct held_key key, bool down)
{
    for (size_t i = 0; i < filter->key_count; i++) {
        struct held_key *held = &filter->keys[i];
        if (held->code != key.code || (!key.code && held->symbol != key.symbol))
            continue;
        if (!down)
            memmove(held, held + 1, (--filter->key_count - i) * sizeof(*held));
        return true;
    }
    if (down && filter->key_count == RFB_KEYS_HELD_MAX)
        return false;
    if (down)
        filter->keys[filter->key_count++] = key;
    return true;
}

static void pass_key(struct rfb_filter *filter, const uint8_t *message, struct buf *out)
{
    if (note_key(filter, (struct held_key){READ_UINT32(message + 4), 0}, message[1]))
        pass(filter, message, out);
}

static void pass_extended_key(struct rfb_filter *filter, const uint8_t *message, struct buf *out)
{
    struct held_key key = {READ_UINT32(message + 4), READ_UINT32(message + 8)};
    if (note_key(filter, key, READ_UINT16(message + 2)))
        pass(filter, message, out);
}

static void pass_pointer(struct rfb_filter *filter, const uint8_t *message, struct buf *out)
{
    memcpy(filter->pointer, message, sizeof(filter->pointer));
    if (filter->message.length > sizeof(filter->pointer) && !(message[6] & 1)) /* the back button is up */
        filter->pointer[1] &= ~POINTER_IS_EXTENDED;
    buf_append(out, filter->pointer, sizeof(filter->pointer));
}

static void pass_clipboard(struct rfb_filter *filter, const uint8_t *message, struct buf *out)
{
    uint32_t flags = is_extended_clipboard(message) ? READ_UINT32(message + 8) : CLIPBOARD_PROVIDE;
    if ((flags & clipboard_actions) == CLIPBOARD_NOTIFY)
        filter->clipboard_offered = flags & CLIPBOARD_FORMATS;
    else if ((flags & clipboard_actions) == CLIPBOARD_PROVIDE)
        filter->clipboard_offered = false;
    pass(filter, message, out);
}

static const struct kind {
    size_t head; /* the bytes that every such message has; 0 for an unknown type */
    void (*pass)(struct rfb_filter *filter, const uint8_t *message, struct buf *out); /* NULL: never */
    bool is_input;
} kinds[256] = {
    [SET_PIXEL_FORMAT] = {20, pass},
    [SET_ENCODINGS] = {4, pass_encodings},
    [UPDATE_REQUEST] = {10, pass},
    [KEY] = {8, pass_key, true},
    [POINTER] = {6, pass_pointer, true},
    [CLIPBOARD] = {8, pass_clipboard, true},
    [CONTINUOUS_UPDATES] = {10, pass},
    [FENCE] = {9, pass},
    [XVP] = {4},
    [RESIZE] = {8},
    [EXTENDED_KEY] = {2, pass_extended_key, true},
};

/* A client states its clipboard's capabilities once, on connecting, and that changes nothing on the display.
 */
static bool is_allowed(const struct rfb_filter *filter, const uint8_t *message)
{
    if (message[0] == CLIPBOARD && is_extended_clipboard(message) &&
        (READ_UINT32(message + 8) & CLIPBOARD_CAPABILITIES))
        return !filter->watcher;
    return kinds[message[0]].pass && (filter->had_control || !kinds[message[0]].is_input);
}

/* Deals with the message if it is whole. Returns how many bytes to add before the next call, or 0 if it is
 * bad. */
static size_t advance(struct rfb_filter *filter, struct buf *out)
{
    const uint8_t *message = (const uint8_t *)filter->message.data;
    size_t have = filter->message.length;
    if (have == 0)
        return 1;
    const struct kind *kind = &kinds[message[0]];
    size_t size = have >= kind->head ? measure(filter, message, have, kind->head) : kind->head;
    if (size == 0)
        return 0;
    if (size > RFB_CLIPBOARD_MAX)
        filter->to_skip = size - have;
    else if (have < size)
        return size - have;
    else if (is_allowed(filter, message))
        kind->pass(filter, message, out);
    buf_clear(&filter->message);
    return 1;
}

int rfb_filter_feed(struct rfb_filter *filter, const char *data, size_t length, struct buf *out,
                    struct error *err)
{
    for (;;) {
        size_t wanted = advance(filter, out);
        if (wanted == 0)
            return fail(err, ERR_INVALID_ARGUMENT, "an RFB message of type %u is unknown or malformed",
                        (uint8_t)filter->message.data[0]);
        if (length == 0)
            return 0;
        size_t taken = MIN(length, filter->to_skip ?: wanted);
        if (filter->message.length == 0)
            filter->had_control = filter->has_control;
        if (filter->to_skip)
            filter->to_skip -= taken;
        else
            buf_append(&filter->message, data, taken);
        data += taken;
        length -= taken;
    }
}

static void put_release(struct buf *out, const struct held_key *key)
{
    put_32(out, (uint32_t)(key->code ? EXTENDED_KEY : KEY) << 24);
    put_32(out, key->symbol);
    if (key->code)
        put_32(out, key->code);
}

void rfb_filter_set_control(struct rfb_filter *filter, bool has_control, struct buf *out)
{
    filter->has_control = has_control && !filter->watcher;
    if (filter->has_control)
        return;
    filter->had_control = false;
    if (filter->pointer[1]) {
        filter->pointer[1] = 0;
        buf_append(out, filter->pointer, sizeof(filter->pointer));
    }
    while (filter->key_count > 0)
        put_release(out, &filter->keys[--filter->key_count]);
    /* A program that pasted would wait for text that can no longer come. */
    if (filter->clipboard_offered)
        put_clipboard_head(out, 4, CLIPBOARD_NOTIFY);
    filter->clipboard_offered = false;
}

struct rfb_filter *rfb_filter_create(bool watcher, struct buf *out)
{
    struct rfb_filter *filter = NEW(struct rfb_filter);
    filter->watcher = watcher;
    if (watcher) {
        put_encodings(filter, NULL, 0, out);
        put_clipboard_head(out, 8, CLIPBOARD_CAPABILITIES | CLIPBOARD_NOTIFY | CLIPBOARD_TEXT);
        put_32(out, 0); /* the longest text to send unasked */
    }
    return filter;
}

void rfb_filter_destroy(struct rfb_filter *filter)
{
    if (filter)
        buf_clear(&filter->message);
    free(filter);
}
