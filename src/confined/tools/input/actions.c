/*
 * Most actions are rewritten as the arguments of a tool, and so have that tool's checks and limits. A member
 * that is not known is refused: without it, the action would be another than the one that the model meant.
 */

#include "confined/tools/input/plan.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "model/operations/operations.h"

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
    const char *others[3]; /* the members that `compile` reads by itself */
};

/* These only name a call, or tell of its history. Safety checks are for the caller to answer. */
static const char *const envelope[] = {"id",     "type",       "call_id",       "status",
                                       "caller", "created_by", "cache_control", "pending_safety_checks",
                                       NULL};

/* A null counts as left out. */
static json_t *member(const json_t *object, const char *name)
{
    json_t *value = json_object_get(object, name);
    return json_is_null(value) ? NULL : value;
}

/* Refuses a member that is neither in `known` nor of the envelope. */
static int check_members(const json_t *object, const char *const *known, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)object, name, value) {
        if (json_is_null(value) || strv_has(known, name) || strv_has(envelope, name))
            continue;
        AUTO_BUF struct buf list = {0};
        for (const char *const *each = known; *each; each++)
            buf_printf(&list, "%s%s", each == known ? "" : ", ", *each);
        fail(err, ERR_INVALID_ARGUMENT, "the field \"%.100s\" is not supported, so nothing was done", name);
        return error_hint(err, "the fields here are %s", buf_text(&list));
    }
    return 0;
}

static int check_verb_members(const struct verb *verb, const char *naming, const json_t *action,
                              struct error *err)
{
    const char *known[COUNT(verb->members) + COUNT(verb->others) + 2] = {naming};
    size_t count = 1;
    FOR_EACH(each, verb->members)
        if (each->theirs)
            known[count++] = each->theirs;
    memcpy(known + count, verb->others, sizeof(verb->others));
    return check_members(action, known, err);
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
    if (coordinate) {
        json_object_set(arguments, "x", json_array_get(coordinate, 0));
        json_object_set(arguments, "y", json_array_get(coordinate, 1));
    }
    if (streq(json_get_string(arguments, "button", ""), "wheel"))
        json_object_set_new(arguments, "button", json_string("middle"));
    return compile_tool(verb->tool, arguments, plan, err);
}

/* Two versions of the tool name the modifiers differently. */
static int click(const struct verb *verb, const json_t *action, struct plan *plan, struct error *err)
{
    const json_t *text = member(action, "text"), *key = member(action, "key");
    if (json_string_length(text) > 0 && json_string_length(key) > 0 && !json_equal(text, key))
        return fail(err, ERR_INVALID_ARGUMENT, "give the keys to hold as text or as key, not as both");
    return as_tool(verb, action, plan, err);
}

static int drag_between(const struct verb *verb, const json_t *action, struct plan *plan, struct error *err)
{
    json_t *from = member(action, "start_coordinate"), *to = member(action, "coordinate");
    if (!to)
        return fail(err, ERR_INVALID_ARGUMENT, "coordinate: expected [x, y]");
    struct point here = screen_area_from_screen(&plan->area, plan->state.pointer);
    json_t *arguments = renamed_members(verb, action);
    json_object_set_new(arguments, "path",
                        from ? json_pack("[OO]", from, to) : json_pack("[[ii]O]", here.x, here.y, to));
    return compile_tool(verb->tool, arguments, plan, err);
}

static int drag_along(const struct verb *verb, const json_t *action, struct plan *plan, struct error *err)
{
    json_t *point;
    size_t i;
    json_array_foreach(member(action, "path"), i, point)
        if (check_members(point, (const char *const[]){"x", "y", NULL}, err) < 0)
            return error_prefix(err, "path");
    json_t *arguments = renamed_members(verb, action), *path = json_array();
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
    plan_wheel(plan, screen_area_distance_on_screen(&plan->area, delta));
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

static int want_picture(struct plan *plan, const struct screen_area *picture, struct error *err)
{
    if (plan->wants_picture && memcmp(picture, &plan->picture, sizeof(*picture)) != 0) {
        fail(err, ERR_INVALID_ARGUMENT,
             "a batch gives one picture, and this one has asked for another region");
        return error_hint(err, "make a call for each");
    }
    plan->wants_picture = true;
    plan->picture = *picture;
    return 0;
}

/* A model goes on giving points in the area that it has been using, so it is shown that area again. */
static int screenshot(const struct verb *verb, const json_t *action, struct plan *plan, struct error *err)
{
    return want_picture(plan, &plan->area, err);
}

static int zoom(const struct verb *verb, const json_t *action, struct plan *plan, struct error *err)
{
    struct screen_area crop;
    return screen_area_crop(&plan->area, member(action, "region"), &crop, err)
               ?: want_picture(plan, &crop, err);
}

// clang-format off
#define CLICK(name, button, clicks) \
    {name, click, "computer_click", button, clicks, {{"text", "modifiers"}, {"key", "modifiers"}}, {"coordinate"}}
static const struct verb anthropic[] = {
    CLICK("left_click", "left", 1),
    CLICK("right_click", "right", 1),
    CLICK("middle_click", "middle", 1),
    CLICK("double_click", "left", 2),
    CLICK("triple_click", "left", 3),
    {"key", as_tool, "computer_key", .members = {{"text", "keys"}, {"repeat", "repeat"}}},
    {"type", as_tool, "computer_type", .members = {{"text", "text"}}},
    {"mouse_move", as_tool, "computer_pointer_move", .others = {"coordinate"}},
    {"left_mouse_down", as_tool, "computer_pointer_down", .others = {"coordinate"}},
    {"left_mouse_up", as_tool, "computer_pointer_up", .others = {"coordinate"}},
    {"cursor_position", as_tool, "computer_pointer_position"},
    {"left_click_drag", drag_between, "computer_drag", .members = {{"text", "modifiers"}},
     .others = {"start_coordinate", "coordinate"}},
    {"scroll", scroll_notches, "computer_scroll",
     .members = {{"scroll_direction", "direction"}, {"scroll_amount", "amount"}, {"text", "modifiers"}},
     .others = {"coordinate"}},
    {"hold_key", hold_key, .others = {"text", "duration"}},
    {"wait", wait_a_while, .others = {"duration"}},
    {"screenshot", screenshot},
    {"zoom", zoom, .others = {"region"}},
    {0},
};

#define POINT {"x", "x"}, {"y", "y"}
static const struct verb openai[] = {
    {"click", as_tool, "computer_click", .members = {POINT, {"button", "button"}, {"keys", "modifiers"}}},
    {"double_click", as_tool, "computer_click", "left", 2, {POINT, {"button", "button"}, {"keys", "modifiers"}}},
    {"drag", drag_along, "computer_drag", .members = {{"keys", "modifiers"}}, .others = {"path"}},
    {"keypress", as_tool, "computer_key", .members = {{"keys", "keys"}}},
    {"type", as_tool, "computer_type", .members = {{"text", "text"}}},
    {"move", move_and_scroll, "computer_pointer_move", .members = {POINT}, .others = {"keys"}},
    {"scroll", move_and_scroll, "computer_pointer_move", .members = {POINT}, .others = {"keys", "scroll_x", "scroll_y"}},
    {"wait", wait_a_while, .others = {"duration"}},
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
            return check_verb_members(verb, verbs == openai ? "type" : "action", action, err) < 0 ||
                           verb->compile(verb, action, plan, err) < 0
                       ? error_prefix(err, "%s", name)
                       : 0;
        buf_printf(&known, "%s%s", verb == verbs ? "" : ", ", verb->name);
    }
    fail(err, ERR_INVALID_ARGUMENT, "unknown action \"%.100s\"", name);
    return error_hint(err, "the actions are %s", buf_text(&known));
}

static int check_toolset(const json_t *call, struct error *err)
{
    const json_t *toolset = member(call, "toolset_name");
    if (!toolset || streq(json_string_value(toolset) ?: "", "computer"))
        return 0;
    fail(err, ERR_INVALID_ARGUMENT, "toolset_name: only \"computer\" is supported, not \"%.100s\"",
         json_string_value(toolset) ?: "");
    return error_hint(err, "for a target in a page, use browser_read, then browser_click or browser_fill");
}

static int compile_one(const json_t *action, struct plan *plan, struct error *err)
{
    /* In a toolset, each action is a tool of its own name. */
    const json_t *input = member(action, "input");
    if (check_toolset(action, err) < 0 ||
        (input &&
         check_members(action, (const char *const[]){"name", "toolset_name", "input", NULL}, err) < 0))
        return -1;
    if (input && !json_is_object(input))
        return fail(err, ERR_INVALID_ARGUMENT, "input: expected an object");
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
    /* A call that has no batch may still have an empty list for it. */
    const char *const wrapped[] = {"actions", is_batch ? NULL : "action", NULL};
    if (((is_batch || json_is_object(inner)) && check_members(action, wrapped, err) < 0) ||
        (is_batch ? compile_batch(batch, plan, err)
                  : compile_one(json_is_object(inner) ? inner : action, plan, err)) < 0)
        return error_prefix(err, "action");
    return 0;
}
