#include "confined/gateway/vnc/rfb_handshake.h"

#include "confined/gateway/vnc/rfb_numbers.h"

#include <ctype.h>
#include <nettle/des.h>
#include <nettle/memops.h>
#include <string.h>
#include <sys/param.h>

#define VERSION "RFB 003.008\n"

enum {
    SECURITY_NONE = 1,
    SECURITY_PASSWORD = 2
};

static uint8_t security(const struct rfb_handshake *handshake)
{
    return handshake->with_password ? SECURITY_PASSWORD : SECURITY_NONE;
}

void rfb_handshake_begin(struct rfb_handshake *handshake, bool with_password, struct buf *out)
{
    *handshake = (struct rfb_handshake){.with_password = with_password};
    arc4random_buf(handshake->challenge, sizeof(handshake->challenge));
    buf_append_text(out, VERSION);
}

void rfb_handshake_conclude(struct rfb_handshake *handshake, const char *refusal, struct buf *out)
{
    if (handshake->with_password || handshake->minor == 8)
        put_32(out, refusal != NULL);
    if (refusal && handshake->minor == 8) {
        put_32(out, strlen(refusal));
        buf_append_text(out, refusal);
    }
    handshake->step = refusal ? RFB_FAILED : RFB_AWAITS_INIT;
}

static void begin_security(struct rfb_handshake *handshake, struct buf *out)
{
    if (handshake->with_password) {
        buf_append(out, handshake->challenge, sizeof(handshake->challenge));
        handshake->step = RFB_AWAITS_RESPONSE;
    } else {
        rfb_handshake_conclude(handshake, NULL, out);
    }
}

static void on_version(struct rfb_handshake *handshake, struct buf *out)
{
    const uint8_t *text = handshake->input;
    if (memcmp(text, VERSION, 8) != 0 || !isdigit(text[8]) || !isdigit(text[9]) || !isdigit(text[10]) ||
        text[11] != '\n') {
        handshake->step = RFB_FAILED;
        return;
    }
    handshake->minor = (int)MIN(strtol((const char *)text + 8, NULL, 10), 8);
    if (handshake->minor >= 7) {
        buf_append(out, (uint8_t[]){1, security(handshake)}, 2);
        handshake->step = RFB_AWAITS_SECURITY;
    } else { /* in 3.3, the server chooses */
        put_32(out, security(handshake));
        begin_security(handshake, out);
    }
}

static void on_input(struct rfb_handshake *handshake, struct buf *out)
{
    if (handshake->step == RFB_AWAITS_VERSION)
        on_version(handshake, out);
    else if (handshake->step == RFB_AWAITS_RESPONSE)
        handshake->step = RFB_AWAITS_VERDICT;
    else if (handshake->step == RFB_AWAITS_INIT) /* it may ask to throw the others out, which is ignored */
        handshake->step = RFB_DONE;
    else if (handshake->input[0] == security(handshake))
        begin_security(handshake, out);
    else
        rfb_handshake_conclude(handshake, "that security type was not offered", out);
}

size_t rfb_handshake_feed(struct rfb_handshake *handshake, const char *data, size_t length, struct buf *out)
{
    static const size_t input_sizes[RFB_FAILED + 1] = {
        [RFB_AWAITS_VERSION] = sizeof(VERSION) - 1,
        [RFB_AWAITS_SECURITY] = 1,
        [RFB_AWAITS_RESPONSE] = RFB_CHALLENGE_SIZE,
        [RFB_AWAITS_INIT] = 1,
    };
    size_t taken = 0;
    while (taken < length && input_sizes[handshake->step] > 0) {
        handshake->input[handshake->input_length++] = (uint8_t)data[taken++];
        if (handshake->input_length == input_sizes[handshake->step]) {
            handshake->input_length = 0;
            on_input(handshake, out);
        }
    }
    return taken;
}

bool rfb_handshake_knows(const struct rfb_handshake *handshake, const char *password)
{
    /* Every client mirrors the bits of each byte of the key, though the RFC does not say so. */
    uint8_t key[DES_KEY_SIZE] = {0}, expected[RFB_CHALLENGE_SIZE];
    for (size_t i = 0; i < sizeof(key) && password[i]; i++)
        for (int bit = 0; bit < 8; bit++)
            key[i] |= (uint8_t)((password[i] >> bit & 1) << (7 - bit));
    struct des_ctx des;
    des_set_key(&des, key);
    des_encrypt(&des, sizeof(expected), expected, handshake->challenge);
    return memeql_sec(expected, handshake->input, sizeof(expected));
}

void rfb_greet_display(struct buf *out)
{
    buf_append_text(out, VERSION "\1\1");
}

int rfb_check_display(size_t *seen, const char *data, size_t length)
{
    static const char expected[] = VERSION "\1\1\0\0\0\0"; /* one security type, None; accepted */
    size_t taken = MIN(length, sizeof(expected) - 1 - *seen);
    if (taken > 0 && memcmp(data, expected + *seen, taken) != 0)
        return -1;
    *seen += taken;
    return (int)taken;
}
