/*
 * A screen, with its pointer and keyboard. The computer_* tools are written against this alone.
 *
 * A capture or a performance is one wait of `steps`, after which `next` runs: never before the call that
 * starts it has returned. Cancel every such wait before destroying its screen.
 */
#pragma once

#include "confined/tools/core/screen_area.h"
#include "lib/io/steps.h"

struct screen;

#define UNPAINTED_TAB "nothing was painted in time: the tab is busy in a script, or still waits for its page"

struct screen_driver {
    struct size (*size)(const struct screen *screen);
    /* Its result is that of capture_result(). */
    void (*capture)(struct screen *screen, const struct capture_request *request, struct steps *steps,
                    channel_done_fn *next);
    /*
     * Performs events in order, one batch at a time. `batch` must outlive the wait, and may be empty.
     * Releasing what is not held does nothing, and pressing a held key repeats it.
     */
    void (*perform)(struct screen *screen, const struct batch *batch, struct steps *steps,
                    channel_done_fn *next);
    /* After a batch failed or was cancelled: performs these releases ahead of any later batch, unawaited. */
    void (*release)(struct screen *screen, const struct batch *releases);
    void (*destroy)(struct screen *screen);
};

struct screen {
    const struct screen_driver *driver;
    struct input_state state; /* the driver has it up to date whenever no batch is running */
};
