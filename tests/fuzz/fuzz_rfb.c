/* What a viewer says to the display, and the two handshakes. A model of the display reads what passes. */
#include "fuzz.h"

#include "confined/gateway/vnc/rfb_filter.h"
#include "confined/gateway/vnc/rfb_handshake.h"

#include <nettle/macros.h>

enum {
    CAPABILITIES = 1 << 24,
    PROVIDE = 1 << 28,
};

struct display {
    bool is_watched;
    uint64_t keys[RFB_KEYS_HELD_MAX];
    size_t key_count;
    uint8_t buttons;
    struct buf heard;
};

static void hear_key(struct display *display, uint32_t symbol, uint32_t code, bool down)
{
    uint64_t key = code ? (uint64_t)code << 32 : symbol;
    EXPECT("driver", down && symbol == 'b');
    size_t at = 0;
    while (at < display->key_count && display->keys[at] != key)
        at++;
    if (down && at == display->key_count) {
        REQUIRE(display->key_count < RFB_KEYS_HELD_MAX);
        display->keys[display->key_count++] = key;
    } else if (!down && at < display->key_count) {
        display->keys[at] = display->keys[--display->key_count];
    }
}

/* The next bytes of a message, which must have come whole. */
static const uint8_t *need(struct bytes *input, size_t length)
{
    REQUIRE(input->length >= length);
    return (const uint8_t *)take_bytes(input, length).data;
}

static uint32_t need_32(struct bytes *input)
{
    const uint8_t *bytes = need(input, 4);
    return READ_UINT32(bytes);
}

static void hear_encodings(struct display *display, struct bytes *input)
{
    const uint8_t *head = need(input, 3);
    bool has_extended_clipboard = false;
    for (size_t count = READ_UINT16(head + 1); count > 0; count--) {
        uint32_t encoding = need_32(input);
        REQUIRE(encoding != (uint32_t)-316); /* it would change the size of pointer messages */
        has_extended_clipboard |= encoding == 0xc0a1e5ce;
    }
    REQUIRE(has_extended_clipboard || !display->is_watched);
    EXPECT("watcher", display->heard.length > 0);
}

/* Returns whether it could read or change the clipboard. */
static bool hear_clipboard(struct display *display, struct bytes *input)
{
    need(input, 3);
    uint32_t length = need_32(input);
    if (length <= INT32_MAX) {
        need(input, length);
        return true;
    }
    uint32_t flags = need_32(input), rest = -length - 4;
    need(input, rest);
    if (flags & CAPABILITIES) {
        REQUIRE(rest == 4 * (uint32_t)__builtin_popcount(flags & 0xffff));
        return display->is_watched && display->heard.length > 0; /* but for the filter's own */
    }
    REQUIRE(rest == 0 || flags >> 24 == PROVIDE >> 24);
    return true;
}

/* Returns whether the message was input. */
static bool hear_message(struct display *display, struct bytes *input)
{
    const uint8_t *rest;
    switch (*need(input, 1)) {
    case 0:
        need(input, 19);
        return false;
    case 2:
        hear_encodings(display, input);
        return false;
    case 3:
    case 150:
        need(input, 9);
        return false;
    case 248:
        need(input, need(input, 8)[7]);
        return false;
    case 4:
        rest = need(input, 7);
        hear_key(display, READ_UINT32(rest + 3), 0, rest[0]);
        return true;
    case 5:
        display->buttons = need(input, 5)[0];
        EXPECT("driver", display->buttons);
        return true;
    case 6:
        return hear_clipboard(display, input);
    default:
        REQUIRE(input->data[-1] == '\xff');
        rest = need(input, 11);
        REQUIRE(rest[0] == 0);
        hear_key(display, READ_UINT32(rest + 3), READ_UINT32(rest + 7), READ_UINT16(rest + 1));
        return true;
    }
}

static void hear(struct display *display, struct buf *out, bool may_be_input)
{
    for (struct bytes input = bytes_of(out); input.length > 0;)
        REQUIRE(!hear_message(display, &input) || may_be_input);
    buf_append(&display->heard, out->data, out->length);
    buf_clear(out);
}

/* The client has control for every other part of the input. Returns all that the display heard. */
static struct buf filter_all(struct bytes input, bool watcher, enum feeding feeding)
{
    struct display display = {watcher};
    struct buf out = {0};
    struct error err;
    struct rfb_filter *filter = rfb_filter_create(watcher, &out);
    hear(&display, &out, false);
    int result = 0;
    for (bool has_control = true; input.length > 0 && result == 0; has_control = !has_control) {
        rfb_filter_set_control(filter, has_control, &out);
        hear(&display, &out, !watcher);
        for (struct bytes part = take_until(&input, NEXT_PART); part.length > 0 && result == 0;) {
            struct bytes piece = take_piece(&part, feeding);
            AUTO_FREE char *copy = exact_copy(piece);
            result = rfb_filter_feed(filter, copy, piece.length, &out, &err);
            hear(&display, &out, has_control && !watcher);
        }
        REQUIRE(has_control || (display.key_count == 0 && display.buttons == 0));
    }
    rfb_filter_set_control(filter, false, &out);
    hear(&display, &out, !watcher);
    REQUIRE(display.key_count == 0 && display.buttons == 0);
    rfb_filter_destroy(filter);
    return display.heard;
}

/* Returns what the client got, and then the step reached and the number of bytes left. */
static struct buf shake_hands(struct bytes input, bool with_password, bool admit, enum feeding feeding)
{
    struct rfb_handshake handshake;
    struct buf out = {0};
    rfb_handshake_begin(&handshake, with_password, &out);
    memset(handshake.challenge, 'c', sizeof(handshake.challenge));
    bool admitted = !with_password;
    while (input.length > 0 && handshake.step < RFB_DONE) {
        struct bytes piece = take_piece(&(struct bytes){input.data, input.length}, feeding);
        take_bytes(&input, rfb_handshake_feed(&handshake, piece.data, piece.length, &out));
        if (handshake.step == RFB_AWAITS_VERDICT) {
            REQUIRE(with_password && !rfb_handshake_knows(&handshake, "password"));
            admitted = admit;
            rfb_handshake_conclude(&handshake, admit ? NULL : "wrong password", &out);
        }
    }
    REQUIRE(admitted || (handshake.step != RFB_AWAITS_INIT && handshake.step != RFB_DONE));
    EXPECT("handshake-without-password", handshake.step == RFB_DONE);
    EXPECT("handshake-3-3-admitted", handshake.step == RFB_DONE);
    buf_printf(&out, "%d %zu", handshake.step, input.length);
    return out;
}

static void check_display_greeting(struct bytes input, enum feeding feeding)
{
    static const char greeting[] = "RFB 003.008\n\1\1\0\0\0\0";
    size_t seen = 0, due = MIN(input.length, sizeof(greeting) - 1);
    bool is_right = same_bytes((struct bytes){input.data, due}, (struct bytes){greeting, due});
    int taken = 0;
    while (input.length > 0 && taken >= 0) {
        struct bytes piece = take_piece(&input, feeding);
        taken = rfb_check_display(&seen, piece.data, piece.length);
    }
    REQUIRE(is_right ? taken >= 0 && seen == due : taken < 0);
    EXPECT("display-greeting", is_right && seen == sizeof(greeting) - 1);
}

static struct buf run(struct bytes input, enum feeding feeding)
{
    unsigned choice = take_choice(&input, 6);
    if (choice < 2)
        return filter_all(input, choice == 1, feeding);
    if (choice < 5)
        return shake_hands(input, choice > 2, choice == 3, feeding);
    check_display_greeting(input, feeding);
    return (struct buf){0};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    require_same_in_pieces(run, (struct bytes){(const char *)data, size});
    return 0;
}
