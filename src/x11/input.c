/* `events` is a string of steps, each a letter and two numbers: see docs/protocol.md. */
#include "x11/input.h"

#include "x11/keyboard.h"

#include <sys/queue.h>
#include <xcb/xtest.h>

enum {
    CAPS_LOCK = 0xffe5,
    BUTTON_MAX = 9,
    STEPS_AT_ONCE = 256, /* between them, a cancel or a capture gets its turn */
    DRAG_STEP_MS = 10,
};

struct step {
    char kind;
    long a, b;
};

struct play {
    TAILQ_ENTRY(play) link;
    struct channel *channel; /* NULL once cancelled */
    char *events;
    const char *next;
    bool knows_keyboard;
};

static TAILQ_HEAD(, play) plays = TAILQ_HEAD_INITIALIZER(plays);
static struct display *the_display;
static struct timer *resume;
static bool asking;           /* a client is being waited for */
static unsigned buttons_held; /* by us */
static bool caps_wanted;

static void fake(uint8_t type, uint8_t detail, long x, long y)
{
    xcb_test_fake_input(the_display->x, type, detail, XCB_CURRENT_TIME, the_display->root, (int16_t)x,
                        (int16_t)y, 0);
}

static void tap(xcb_keycode_t key)
{
    fake(XCB_KEY_PRESS, key, 0, 0);
    fake(XCB_KEY_RELEASE, key, 0, 0);
}

static xcb_query_pointer_reply_t *query_pointer(void)
{
    return xcb_query_pointer_reply(the_display->x, xcb_query_pointer(the_display->x, the_display->root),
                                   NULL);
}

void input_release_all(struct display *display)
{
    the_display = display;
    AUTO_FREE xcb_query_keymap_reply_t *down =
        xcb_query_keymap_reply(display->x, xcb_query_keymap(display->x), NULL);
    for (unsigned key = 0; down && key < sizeof(down->keys) * 8; key++)
        if (down->keys[key / 8] & 1U << key % 8)
            fake(XCB_KEY_RELEASE, key, 0, 0);
    for (int button = 1; button <= BUTTON_MAX; button++)
        fake(XCB_BUTTON_RELEASE, button, 0, 0);
    keyboard_refresh(display);
    display_sync(display);
}

/* Caps Lock counts only if the agent turned it on. */
static void learn_keyboard(struct play *play)
{
    if (play->knows_keyboard)
        return;
    play->knows_keyboard = true;
    keyboard_refresh(the_display);
    AUTO_FREE xcb_query_pointer_reply_t *pointer = query_pointer();
    if (pointer && (bool)(pointer->mask & XCB_MOD_MASK_LOCK) != caps_wanted)
        tap(keyboard_find(CAPS_LOCK));
}

static const char *read_step(const char *text, struct step *step)
{
    char *end;
    step->kind = *text;
    step->a = strtol(text + 1, &end, 10);
    step->b = strtol(end + (*end == ','), &end, 10);
    return end;
}

static xcb_keycode_t key_of(const struct step *step)
{
    if (step->kind == 't')
        return keyboard_borrow(the_display, keysym_of_character(step->a));
    return keyboard_find(step->a) ?: keyboard_borrow(the_display, step->a);
}

/* Programs fetch the whole map after each change that they see, so the changes are made together. */
static void borrow_ahead(const char *text)
{
    struct step step;
    for (int count = 0; *text && count < STEPS_AT_ONCE; count++) {
        text = read_step(text, &step);
        if (step.kind == 't' && !key_of(&step))
            return;
    }
}

static void on_loans_seen(void *context)
{
    asking = false;
    keyboard_end_loans(the_display, !*TAILQ_FIRST(&plays)->next);
    timer_start(resume, 0);
}

static void on_drag_seen(void *context)
{
    asking = false;
    timer_start(resume, DRAG_STEP_MS);
}

static void await_client(loop_fn *then)
{
    asking = true;
    display_await_client(the_display, then, NULL);
}

static void on_cancelled(void *context, json_t *result, const struct error *err)
{
    struct play *play = context;
    play->channel = NULL;
    play->next = "";
    if (!asking && play == TAILQ_FIRST(&plays))
        timer_start(resume, 0);
}

/* Returns false if the step must be tried again once the loans have ended. */
static bool press(struct play *play, const struct step *step)
{
    learn_keyboard(play);
    if (step->kind == 't' && !keyboard_has_loans())
        borrow_ahead(play->next);
    xcb_keycode_t key = key_of(step);
    if (!key)
        return false;
    if (step->kind == 't')
        tap(key);
    else
        fake(step->b ? XCB_KEY_PRESS : XCB_KEY_RELEASE, key, 0, 0);
    caps_wanted ^= step->kind == 'k' && step->a == CAPS_LOCK && step->b;
    return true;
}

static void refuse(struct play *play)
{
    struct error err;
    fail(&err, ERR_UNAVAILABLE, "the display's keyboard has no spare key for a character that it lacks");
    channel_fail(TAKE(play->channel), &err);
    play->next = "";
}

/* Returns false if something else will resume the play. */
static bool take_step(struct play *play)
{
    struct step step;
    const char *after = read_step(play->next, &step);
    if ((step.kind == 'k' || step.kind == 't') && !press(play, &step)) {
        if (!keyboard_has_loans()) {
            refuse(play);
            return true;
        }
        await_client(on_loans_seen);
        return false;
    }
    play->next = after;
    if (step.kind == 'b' && step.a >= 1 && step.a <= BUTTON_MAX) {
        fake(step.b ? XCB_BUTTON_PRESS : XCB_BUTTON_RELEASE, step.a, 0, 0);
        buttons_held = (buttons_held & ~(1U << step.a)) | (unsigned)(step.b != 0) << step.a;
    } else if (step.kind == 'p') {
        timer_start(resume, step.a);
        return false;
    } else if (step.kind == 'm') {
        fake(XCB_MOTION_NOTIFY, 0, step.a, step.b);
        /* Drag and drop is a conversation between programs, which a pointer that jumps would outrun. */
        if (buttons_held) {
            await_client(on_drag_seen);
            return false;
        }
    }
    return true;
}

static void finish(struct play *play)
{
    AUTO_FREE xcb_query_pointer_reply_t *pointer = query_pointer();
    if (play->channel)
        channel_reply(play->channel,
                      pointer ? json_pack("{si si}", "x", pointer->root_x, "y", pointer->root_y) : NULL);
    TAILQ_REMOVE(&plays, play, link);
    free(play->events);
    free(play);
}

static void on_resume(void *context)
{
    struct play *play = TAILQ_FIRST(&plays);
    if (!play)
        return;
    bool running = true;
    for (int count = 0; running && *play->next && count < STEPS_AT_ONCE; count++)
        running = take_step(play);
    if (running && !*play->next && keyboard_has_loans()) {
        await_client(on_loans_seen);
    } else if (running) {
        if (!*play->next)
            finish(play);
        timer_start(resume, 0);
    }
    display_sync(the_display);
}

void input_request(struct display *display, struct channel *channel, json_t *request)
{
    the_display = display;
    resume = resume ?: timer_new(on_resume, NULL);
    struct play *play = NEW(struct play);
    play->channel = channel;
    play->next = play->events = xstrdup(json_get_string(request, "events", ""));
    channel_watch(channel, NULL, on_cancelled, play);
    if (TAILQ_EMPTY(&plays))
        timer_start(resume, 0);
    TAILQ_INSERT_TAIL(&plays, play, link);
}
