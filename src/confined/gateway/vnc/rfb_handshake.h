/* The RFB handshakes (RFC 6143) that the keeper makes: one with a client, one with the display. No I/O. */
#pragma once

#include "lib/base/buf.h"

#include <stdint.h>

enum {
    RFB_PASSWORD_LENGTH = 8, /* VNC authentication takes no more */
    RFB_CHALLENGE_SIZE = 16,
};

enum rfb_step {
    RFB_AWAITS_VERSION,
    RFB_AWAITS_SECURITY,
    RFB_AWAITS_RESPONSE,
    RFB_AWAITS_VERDICT, /* from the owner */
    RFB_AWAITS_INIT,
    RFB_DONE, /* the client now expects the display's ServerInit */
    RFB_FAILED,
};

/* With a client of version 3.3, 3.7 or 3.8. Plain data. */
struct rfb_handshake {
    enum rfb_step step;
    bool with_password;
    int minor;
    uint8_t challenge[RFB_CHALLENGE_SIZE], input[RFB_CHALLENGE_SIZE];
    size_t input_length;
};

/* These append what the client should get to `out`. */
void rfb_handshake_begin(struct rfb_handshake *handshake, bool with_password, struct buf *out);
/* Returns how many bytes it took, which is all of them while the next step is the client's. */
size_t rfb_handshake_feed(struct rfb_handshake *handshake, const char *data, size_t length, struct buf *out);
/* These two are for RFB_AWAITS_VERDICT. `refusal` is the reason, or NULL to let the client in. */
bool rfb_handshake_knows(const struct rfb_handshake *handshake, const char *password);
void rfb_handshake_conclude(struct rfb_handshake *handshake, const char *refusal, struct buf *out);

/* All of our side of the handshake with the display: version 3.8, no authentication, shared. */
void rfb_greet_display(struct buf *out);
/* Checks off the display's side of it. `seen` begins at 0. Returns the bytes taken, or -1 if they differ. */
int rfb_check_display(size_t *seen, const char *data, size_t length);
