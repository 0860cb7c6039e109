/* The X11 driver. It runs inside a sandbox, beside the display, and serves the keeper on stdin and stdout. */
#include "base/text.h"
#include "x11/capture.h"
#include "x11/input.h"

#include <stdio.h>
#include <unistd.h>

enum {
    REQUEST_MAX = 16 << 20
};

static bool finished;

#ifdef __SANITIZE_ADDRESS__
/* The leak checker needs ptrace, and all that is left at the end is meant to last. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "detect_leaks=0";
}
#endif

static void on_request(void *context, struct channel *channel, json_t *request)
{
    if (streq(json_get_string(request, "op", ""), "capture"))
        capture_request(context, channel, request);
    else
        input_request(context, channel, request);
}

static void on_closed(void *context, const struct error *why)
{
    finished = true;
}

int main(void)
{
    static struct display display;
    struct error err;
    if (display_open(&display, &err) < 0) {
        fprintf(stderr, "%s\n", err.message);
        return EXIT_FAILURE;
    }
    input_release_all(&display);
    mux_create(stream_from_fds(STDIN_FILENO, STDOUT_FILENO),
               &(struct mux_setup){MUX_CALLEE, REQUEST_MAX, on_request, on_closed, &display});
    loop_until(&finished);
    input_release_all(&display);
    return 0;
}
