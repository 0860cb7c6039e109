#include "confined/tools/browser/page_screen.h"

#include "lib/base/text.h"

#include <strings.h>

json_t *mouse_event_params(const struct input_event *event, const struct input_state *state)
{
    const char *type = "mouseMoved",
               *button = state->buttons ? button_names[ffs((int)state->buttons) - 1] : "none";
    json_t *params =
        json_pack("{si si si si sf}", "x", state->pointer.x, "y", state->pointer.y, "modifiers",
                  input_modifiers(state), "buttons", state->buttons, "force", state->buttons ? 0.5 : 0.0);
    if (event->kind == INPUT_BUTTON) {
        type = event->down ? "mousePressed" : "mouseReleased";
        button = button_names[event->button];
        json_object_set_new(params, "clickCount", json_integer(event->clicks));
    } else if (event->kind == INPUT_WHEEL) {
        type = "mouseWheel";
        json_object_update_new(params,
                               json_pack("{si si}", "deltaX", event->delta.x, "deltaY", event->delta.y));
    }
    json_object_update_new(params, json_pack("{ss ss}", "type", type, "button", button));
    return params;
}

/* What a press types, or NULL. */
static const char *typed_text(const char *value, unsigned modifiers)
{
    if (modifiers & ~MODIFIER_SHIFT)
        return NULL;
    if (streq(value, "Enter"))
        return "\r";
    return value[1] ? NULL : value;
}

json_t *key_event_params(const struct input_event *event, const struct input_state *state, bool repeated)
{
    const struct key *key = event->key;
    unsigned modifiers = input_modifiers(state);
    const char *value = (modifiers & MODIFIER_SHIFT) && key->shifted ? key->shifted : key->value;
    const char *text = event->down ? typed_text(value, modifiers) : NULL;
    const char *type = !event->down ? "keyUp" : text ? "keyDown" : "rawKeyDown";
    int side = !key->modifier ? 0 : strstr(key->code, "Left") ? 1 : 2;
    return json_pack("{ss ss ss si si si sb sb ss* ss*}", "type", type, "key", value, "code", key->code,
                     "windowsVirtualKeyCode", key->virtual_key, "modifiers", modifiers, "location", side,
                     "isKeypad", after_prefix(key->code, "Numpad") != NULL, "autoRepeat", repeated, "text",
                     text, "unmodifiedText", text);
}
