/*
 * What the keeper and the X11 driver say to each other, over the driver's stdin and stdout: one request,
 * then its answer. Both run on little-endian machines. Pictures travel as bytes, because JSON would cost more
 * than making them does.
 */
#pragma once

#include <stdint.h>

enum {
    X11_EVENTS_MAX = 64, /* in one request, and so the most that can still arrive after a cancellation */
    X11_MESSAGE_MAX = 512,
    X11_SIDE_MAX = 16384,
};

enum x11_event_kind {
    X11_MOVE,
    X11_BUTTON,
    X11_KEY,
    X11_TEXT,
};

struct x11_event {
    uint8_t kind;
    uint8_t down;
    uint8_t clicks;  /* of a button: 2 in the second click of a double click, and 0 for the wheel */
    uint8_t shifted; /* the ASCII character that a key must give under Shift, or 0 */
    uint32_t code;   /* X11's number of a button, the keysym of a key, or a Unicode character */
    int32_t x, y;    /* of a move */
};

struct x11_capture {
    int32_t x, y, area_width, area_height; /* on the screen */
    int32_t width, height;                 /* of the picture */
    int32_t jpeg_quality;                  /* 0 for a PNG */
    int32_t after_input;
};

enum x11_request_kind {
    X11_CAPTURE,
    X11_INPUT,
};

struct x11_request {
    uint32_t kind;
    uint16_t count;           /* of events */
    uint16_t clear_clipboard; /* before all else */
    struct x11_capture capture;
    struct x11_event events[X11_EVENTS_MAX];
};

struct x11_answer {
    uint32_t failed;
    uint32_t length; /* of what follows: a picture, or the reason for the failure */
    int32_t screen_width, screen_height;
    int32_t pointer_x, pointer_y;
};
