/*
 * A screen, with its pointer and keyboard. The computer_* tools are written against this alone.
 *
 * An operation calls back exactly once unless it is cancelled, and never before the call that starts it has
 * returned. It is freed after its callback. Cancel every operation before destroying its screen.
 */
#pragma once

#include "confined/tools/core/screen_area.h"

struct screen;

/* Each driver's operations begin with this. */
struct screen_operation {
    void (*cancel)(struct screen_operation *operation);
};

struct capture_request {
    struct screen_area area; /* within the screen */
    enum picture_format format;
    int quality;      /* of a JPEG */
    bool after_input; /* first give what the last input set off a moment to show */
};

struct captured {
    json_t *data;          /* a borrowed string of base64 */
    struct size size;      /* its true one */
    const char *unpainted; /* why it does not show the page, or NULL */
};

#define UNPAINTED_TAB "nothing was painted in time: the tab is busy in a script, or still waits for its page"

/* Either `picture` or `err`. */
typedef void screen_captured_fn(void *context, struct captured picture, const struct error *err);
/* `err` is NULL once every event has been handled. */
typedef void screen_performed_fn(void *context, const struct error *err);

struct screen_driver {
    struct size (*size)(const struct screen *screen);
    struct screen_operation *(*capture)(struct screen *screen, const struct capture_request *request,
                                        screen_captured_fn *done, void *context);
    /*
     * Performs events in order, one batch at a time. `batch` must outlive the operation, and may be empty.
     * Releasing what is not held does nothing, and pressing a held key repeats it.
     */
    struct screen_operation *(*perform)(struct screen *screen, const struct batch *batch,
                                        screen_performed_fn *done, void *context);
    /* After a batch failed or was cancelled: performs these releases ahead of any later batch, unawaited. */
    void (*release)(struct screen *screen, const struct batch *releases);
    void (*destroy)(struct screen *screen);
};

struct screen {
    const struct screen_driver *driver;
    struct input_state state; /* the driver has it up to date whenever no batch is running */
};
