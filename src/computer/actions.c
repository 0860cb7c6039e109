/*
 * Most actions are rewritten as the arguments of a tool, and so have that tool's checks and limits. Members
 * that are not known are ignored, as the vendors add them over time.
 */
#include "computer/actions.h"

#include "api/operations.h"
#include "base/text.h"
#include "computer/gestures.h"

#include <math.h>

enum {
    ACTIONS_MAX = 1000,
    EVENTS_MAX = 400000, /* more than the longest text that computer_type takes */
    PAUSE_MAX_MS = 300000,
    DEFAULT_WAIT_MS = 1000,
    SCROLL_MAX = 1000 * NOTCH_PIXELS,
};

struct verb;
typedef int verb_fn(const struct verb *verb, const json_t *action, struct plan *plan, struct error *err);

struct verb {
    const char *name; /* NULL ends a table */
    verb_fn *compile;
    const char *tool;
    const char *button;
    int clicks;
    struct {
        const char *theirs, *ours;
    } members[4];
};

/* A null counts as left out. */
static json_t *member(const json_t *object, const char *name)
{
    json_t *value = json_object_get(object, name);
    return json_is_null(value) ? NULL : value;
}

static json_t *renamed_members(const struct verb *verb, const json_t *action)
{
    json_t *arguments = json_pack("{ss*}", "button", verb->button);
    if (verb->clicks)
        json_object_set_new(arguments, "count", json_integer(verb->clicks));
    FOR_EACH(each, verb->members) {
        json_t *value = each->theirs ? member(action, each->theirs) : NULL;
        bool is_blank = json_is_string(value) && json_string_length(value) == 0;
        if (value && !(is_blank && streq(each->ours, "modifiers")))
            json_object_set(arguments, each->ours, value);
    }
    return arguments;
}

/* `arguments` is stolen. */
static int compile_tool(const char *tool, json_t *arguments, struct plan *plan, struct error *err)
{
    AUTO_JSON json_t *given = arguments;
    const struct operation *operation = operation_find(tool);
    if (operation_validate(operation, given, err) < 0)
        return -1;
    AUTO_JSON json_t *complete = params_select(operation->params, given, true);
    return gesture_compile(tool, complete, plan, err);
}

static int as_tool(const struct verb *verb, const json_t *action, struct plan *plan, struct error *err)
{
    json_t *coordinate = member(action, "coordinate");
    if (coordinate && json_array_size(coordinate) != 2)
        return fail(err, ERR_INVALID_ARGUMENT, "coordinate: expected [x, y]");
    json_t *arguments = renamed_members(verb, action);
    if (coordinate && param_find(operation_find(verb->tool)->params, "x")) {
        json_object_set(arguments, "x", json_array_get(coordinate, 0));
        json_object_set(arguments, "y", json_array_get(coordinate, 1));
    }
    if (streq(json_get_string(arguments, "button", ""), "wheel"))
        json_object_set_new(arguments, "button", json_string("middle"));
    return compile_tool(verb->tool, arguments, plan, err);
}

static int drag_between(const struct verb *verb, const json_t *action, struct plan *plan, struct error *err)
{
    json_t *from = member(action, "start_coordinate"), *to = member(action, "coordinate");
    if (!to)
        return fail(err, ERR_INVALID_ARGUMENT, "coordinate: expected [x, y]");
    struct point here = frame_from_screen(&plan->frame, plan->state.pointer);
    json_t *arguments = renamed_members(verb, action);
    json_object_set_new(arguments, "path",
                        from ? json_pack("[OO]", from, to) : json_pack("[[ii]O]", here.x, here.y, to));
    return compile_tool(verb->tool, arguments, plan, err);
}

static int drag_along(const struct verb *verb, const json_t *action, struct plan *plan, struct error *err)
{
    json_t *arguments = renamed_members(verb, action), *path = json_array(), *point;
    size_t i;
    json_array_foreach(member(action, "path"), i, point)
        json_array_append_new(path, json_is_object(point)
                                        ? json_pack("[O? O?]", member(point, "x"), member(point, "y"))
                                        : json_incref(point));
    json_object_set_new(arguments, "path", path);
    return compile_tool(verb->tool, arguments, plan, err);
}

static int scroll_notches(const struct verb *verb, const json_t *action, struct plan *plan, struct error *err)
{
    if (json_get_integer(action, "scroll_amount", -1) != 0)
        return as_tool(verb, action, plan, err);
    static const struct verb only_move = {.tool = "computer_pointer_move"};
    return member(action, "coordinate") ? as_tool(&only_move, action, plan, err) : 0;
}

static int read_pixels(const json_t *action, const char *name, int *pixels, struct error *err)
{
    const json_t *value = member(action, name);
    if ((value && !json_is_number(value)) || fabs(json_number_value(value)) > SCROLL_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "%s: expected at most %d pixels either way", name, SCROLL_MAX);
    *pixels = (int)lround(json_number_value(value));
    return 0;
}

/* A move, then any scroll, with `keys` held. */
static int move_and_scroll(const struct verb *verb, const json_t *action, struct plan *plan,
                           struct error *err)
{
    struct chord keys;
    struct point delta = {0};
    if (chord_parse(member(action, "keys"), &keys, err) < 0)
        return error_prefix(err, "keys");
    struct chord pressed = plan_hold(plan, &keys);
    if (read_pixels(action, "scroll_x", &delta.x, err) < 0 ||
        read_pixels(action, "scroll_y", &delta.y, err) < 0 || as_tool(verb, action, plan, err) < 0)
        return -1;
    plan_wheel(plan, frame_distance_on_screen(&plan->frame, delta));
    plan_release(plan, &pressed);
    return 0;
}

static int wait_a_while(const struct verb *verb, const json_t *action, struct plan *plan, struct error *err)
{
    const json_t *seconds = member(action, "duration");
    double milliseconds = seconds ? json_number_value(seconds) * 1000 : DEFAULT_WAIT_MS;
    if ((seconds && !json_is_number(seconds)) || milliseconds < 0 || milliseconds > PAUSE_MAX_MS)
        return fail(err, ERR_INVALID_ARGUMENT, "duration: expected 0 to %d seconds", PAUSE_MAX_MS / 1000);
    plan_pause(plan, (int)lround(milliseconds));
    return 0;
}

static int hold_key(const struct verb *verb, const json_t *action, struct plan *plan, struct error *err)
{
    struct chord keys;
    if (chord_parse(member(action, "text"), &keys, err) < 0)
        return error_prefix(err, "text");
    if (keys.count == 0)
        return fail(err, ERR_INVALID_ARGUMENT, "text: expected the key to hold");
    struct chord pressed = plan_hold(plan, &keys);
    if (wait_a_while(verb, action, plan, err) < 0)
        return -1;
    plan_release(plan, &pressed);
    return 0;
}

/* A model goes on giving points in the frame that it has been using, so it is shown that frame again. */
static int screenshot(const struct verb *verb, const json_t *action, struct plan *plan, struct error *err)
{
    plan->wants_picture = true;
    plan->picture = plan->frame;
    return 0;
}

static int zoom(const struct verb *verb, const json_t *action, struct plan *plan, struct error *err)
{
    plan->wants_picture = true;
    return frame_crop(&plan->frame, member(action, "region"), &plan->picture, err);
}

// clang-format off
#define CLICK(name, button, clicks) {name, as_tool, "computer_click", button, clicks, {{"text", "modifiers"}, {"key", "modifiers"}}}
static const struct verb anthropic[] = {
    CLICK("left_click", "left", 1),
    CLICK("right_click", "right", 1),
    CLICK("middle_click", "middle", 1),
    CLICK("double_click", "left", 2),
    CLICK("triple_click", "left", 3),
    {"key", as_tool, "computer_key", .members = {{"text", "keys"}, {"repeat", "repeat"}}},
    {"type", as_tool, "computer_type", .members = {{"text", "text"}}},
    {"mouse_move", as_tool, "computer_pointer_move"},
    {"left_mouse_down", as_tool, "computer_pointer_down"},
    {"left_mouse_up", as_tool, "computer_pointer_up"},
    {"cursor_position", as_tool, "computer_pointer_position"},
    {"left_click_drag", drag_between, "computer_drag", .members = {{"text", "modifiers"}}},
    {"scroll", scroll_notches, "computer_scroll",
     .members = {{"scroll_direction", "direction"}, {"scroll_amount", "amount"}, {"text", "modifiers"}}},
    {"hold_key", hold_key},
    {"wait", wait_a_while},
    {"screenshot", screenshot},
    {"zoom", zoom},
    {0},
};

#define POINT {"x", "x"}, {"y", "y"}
static const struct verb openai[] = {
    {"click", as_tool, "computer_click", .members = {POINT, {"button", "button"}, {"keys", "modifiers"}}},
    {"double_click", as_tool, "computer_click", "left", 2, {POINT, {"keys", "modifiers"}}},
    {"drag", drag_along, "computer_drag", .members = {{"keys", "modifiers"}}},
    {"keypress", as_tool, "computer_key", .members = {{"keys", "keys"}}},
    {"type", as_tool, "computer_type", .members = {{"text", "text"}}},
    {"move", move_and_scroll, "computer_pointer_move", .members = {POINT}},
    {"scroll", move_and_scroll, "computer_pointer_move", .members = {POINT}},
    {"wait", wait_a_while},
    {"screenshot", screenshot},
    {0},
};
// clang-format on

static int compile_verb(const struct verb *verbs, const char *name, const json_t *action, struct plan *plan,
                        struct error *err)
{
    AUTO_BUF struct buf known = {0};
    for (const struct verb *verb = verbs; verb->name; verb++) {
        if (streq(verb->name, name))
            return verb->compile(verb, action, plan, err) < 0 ? error_prefix(err, "%s", name) : 0;
        buf_printf(&known, "%s%s", verb == verbs ? "" : ", ", verb->name);
    }
    fail(err, ERR_INVALID_ARGUMENT, "unknown action \"%.100s\"", name);
    return error_hint(err, "the actions are %s", buf_text(&known));
}

static int compile_one(const json_t *action, struct plan *plan, struct error *err)
{
    /* In a toolset, each action is a tool of its own name. */
    const json_t *input = member(action, "input");
    const char *name =
        json_get_string(input ?: action, "action", input ? json_get_string(action, "name", NULL) : NULL);
    if (name)
        return compile_verb(anthropic, name, input ?: action, plan, err);
    if ((name = json_get_string(action, "type", NULL)))
        return compile_verb(openai, name, action, plan, err);
    return fail(err, ERR_INVALID_ARGUMENT,
                "expected an object with \"action\" (Anthropic) or \"type\" (OpenAI)");
}

static int compile_batch(const json_t *actions, struct plan *plan, struct error *err)
{
    if (!json_is_array(actions))
        return fail(err, ERR_INVALID_ARGUMENT, "actions: expected a list");
    if (json_array_size(actions) > ACTIONS_MAX)
        return fail(err, ERR_TOO_LARGE, "actions: a batch has at most %d", ACTIONS_MAX);
    for (size_t i = 0; i < json_array_size(actions); i++) {
        if (compile_one(json_array_get(actions, i), plan, err) < 0)
            return error_prefix(err, "actions[%zu]", i);
        if (plan->batch.count > EVENTS_MAX || plan->paused_ms > PAUSE_MAX_MS)
            return fail(err, ERR_TOO_LARGE,
                        "actions: a batch makes at most %d events, and waits at most %d s", EVENTS_MAX,
                        PAUSE_MAX_MS / 1000);
    }
    return 0;
}

int action_compile(const json_t *action, struct plan *plan, struct error *err)
{
    const json_t *batch = member(action, "actions"), *inner = member(action, "action");
    bool is_batch = batch && (json_array_size(batch) > 0 || !inner);
    if ((is_batch ? compile_batch(batch, plan, err)
                  : compile_one(json_is_object(inner) ? inner : action, plan, err)) < 0)
        return error_prefix(err, "action");
    return 0;
}
