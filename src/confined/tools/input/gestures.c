/* The input tools, each as a function from its arguments to a plan. */
#include "confined/tools/input/plan.h"

#include "lib/base/record.h"
#include "lib/base/text.h"

/* The parameters of all the input tools. */
RECORD(gesture, (JSON, x), (JSON, y), (JSON, path), (JSON, keys), (JSON, modifiers), (JSON, text),
       (TEXT, button, .otherwise_text = ""), (TEXT, direction, .otherwise_text = ""), (INTEGER, amount),
       (INTEGER, count, .otherwise = 1), (INTEGER, repeat, .otherwise = 1), (INTEGER, duration_ms));

static enum button button_of(const struct gesture *args)
{
    FOR_EACH(name, button_names)
        if (streq(*name, args->button))
            return (enum button)(name - button_names);
    return BUTTON_LEFT;
}

static int read_chord(const json_t *keys, const char *name, struct chord *chord, struct error *err)
{
    return chord_parse(keys, chord, err) < 0 ? error_prefix(err, "%s", name) : 0;
}

/* With no point, the pointer stays where it is. */
static int move(struct plan *plan, const struct gesture *args, struct error *err)
{
    struct point to;
    if (!args->x && !args->y)
        return 0;
    if (screen_area_to_screen(&plan->area, args->x, args->y, &to, err) < 0)
        return -1;
    plan_move(plan, to);
    return 0;
}

static int drag(struct plan *plan, const struct gesture *args, struct error *err)
{
    const json_t *points = args->path;
    size_t count = json_array_size(points);
    AUTO_FREE struct point *path = xcalloc(count, sizeof(*path));
    for (size_t i = 0; i < count; i++) {
        const json_t *point = json_array_get(points, i);
        if (screen_area_to_screen(&plan->area, json_array_get(point, 0), json_array_get(point, 1), &path[i],
                                  err) < 0)
            return error_prefix(err, "path");
    }
    plan_drag(plan, path, count, button_of(args), (int)args->duration_ms);
    return 0;
}

static void scroll(struct plan *plan, const struct gesture *args)
{
    static const struct {
        const char *name;
        int x, y;
    } directions[] = {{"up", 0, -1}, {"down", 0, 1}, {"left", -1, 0}, {"right", 1, 0}};
    int pixels = NOTCH_PIXELS * (int)args->amount;
    FOR_EACH(direction, directions)
        if (streq(direction->name, args->direction))
            plan_wheel(plan, (struct point){direction->x * pixels, direction->y * pixels});
}

/* The one character outside ASCII that `keys` names, such as "é", or NULL. */
static const json_t *foreign_key(const json_t *keys)
{
    const json_t *name = json_array_size(keys) == 1 ? json_array_get(keys, 0) : keys;
    size_t length = json_string_length(name);
    uint32_t character;
    return length > 1 && utf8_decode(json_string_value(name), length, &character) == length ? name : NULL;
}

static int key(struct plan *plan, const struct gesture *args, struct error *err)
{
    const json_t *foreign = foreign_key(args->keys);
    struct chord chord;
    if (!foreign && read_chord(args->keys, "keys", &chord, err) < 0)
        return -1;
    for (int64_t left = args->repeat; left > 0; left--) {
        if (foreign)
            plan_type(plan, json_string_value(foreign), json_string_length(foreign));
        else
            plan_press(plan, &chord);
    }
    return 0;
}

static int hold_keys(struct plan *plan, const struct gesture *args, bool down, struct error *err)
{
    struct chord chord;
    if (read_chord(args->keys, "keys", &chord, err) < 0)
        return -1;
    if (down)
        plan_hold(plan, &chord);
    else if (chord.count > 0)
        plan_release(plan, &chord);
    else
        plan_release_all_keys(plan);
    return 0;
}

/* What a tool does once its `modifiers` are down and the pointer is at its `x` and `y`. */
static int act(const char *tool, struct plan *plan, const struct gesture *args, struct error *err)
{
    if (streq(tool, "computer_drag"))
        return drag(plan, args, err);
    if (streq(tool, "computer_key"))
        return key(plan, args, err);
    if (streq(tool, "computer_keyboard_down") || streq(tool, "computer_keyboard_up"))
        return hold_keys(plan, args, streq(tool, "computer_keyboard_down"), err);
    if (streq(tool, "computer_click"))
        plan_click(plan, button_of(args), (int)args->count);
    else if (streq(tool, "computer_scroll"))
        scroll(plan, args);
    else if (streq(tool, "computer_type"))
        plan_type(plan, json_string_value(args->text), json_string_length(args->text));
    else if (streq(tool, "computer_pointer_down") || streq(tool, "computer_pointer_up"))
        plan_button(plan, button_of(args), streq(tool, "computer_pointer_down"));
    else if (streq(tool, "computer_pointer_position"))
        plan->wants_position = true;
    return 0;
}

int gesture_compile(const char *tool, const json_t *arguments, struct plan *plan, struct error *err)
{
    RECORD_FROM(gesture, args, arguments);
    struct chord modifiers;
    if (read_chord(args.modifiers, "modifiers", &modifiers, err) < 0)
        return -1;
    struct chord pressed = plan_hold(plan, &modifiers);
    if (move(plan, &args, err) < 0 || act(tool, plan, &args, err) < 0)
        return -1;
    plan_release(plan, &pressed);
    return 0;
}
