/* Key names, frames, and the plans that tools and actions compile to. */
#include "seeded.h"

#include "confined/tools/browser/page_screen.h"
#include "confined/tools/input/plan.h"
#include "lib/base/text.h"

static const struct size screen = {1280, 800};

/* Reads JSON that has ' in place of ". */
static json_t *parse(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *value = json_loads(copy, JSON_DECODE_ANY, NULL);
    assert_non_null(value);
    return value;
}

static void describe(const struct input_event *event, struct buf *out)
{
    char sign = event->down ? '+' : '-';
    if (event->kind == INPUT_KEY)
        buf_printf(out, "%c%s ", sign, event->key->code);
    else if (event->kind == INPUT_BUTTON)
        buf_printf(out, "%c%s%d ", sign, button_names[event->button], event->clicks);
    else if (event->kind == INPUT_TEXT)
        buf_printf(out, "U+%X ", event->character);
    else if (event->kind == INPUT_PAUSE)
        buf_printf(out, "%dms ", event->milliseconds);
    else
        buf_printf(out, "%s%d,%d ", event->kind == INPUT_WHEEL ? "wheel" : "", event->to.x, event->to.y);
}

static void actions_compile_to_events(void **state)
{
    static const char *const cases[][2] = {
        {"{'action':'key','text':'esc'}", "+Escape -Escape "},
        {"{'id':'a','caller':{},'toolset_name':'computer','name':'key','input':{'text':'esc','new':null}}",
         "+Escape -Escape "},
        {"{'call_id':'a','status':'completed','actions':[],'action':{'type':'wait'}}", "1000ms "},
        {"{'action':'key','text':'PAGE_DOWN'}", "+PageDown -PageDown "},
        {"{'action':'key','text':'A'}", "+ShiftLeft +KeyA -KeyA -ShiftLeft "},
        {"{'action':'key','text':'ctrl + a'}", "+ControlLeft +KeyA -KeyA -ControlLeft "},
        {"{'action':'key','text':'+'}", "+ShiftLeft +Equal -Equal -ShiftLeft "},
        {"{'action':'key','text':'Alt_R++'}", "+AltRight +ShiftLeft +Equal -Equal -ShiftLeft -AltRight "},
        {"{'action':'key','text':'é','repeat':2}", "U+E9 U+E9 "},
        {"{'type':'keypress','keys':['CTRL','A']}", "+ControlLeft +KeyA -KeyA -ControlLeft "},
        {"{'type':'type','text':'\\r\\n日'}", "+Enter -Enter U+65E5 "},
        {"{'action':'hold_key','text':'KP_1','duration':0.5}", "+Numpad1 500ms -Numpad1 "},
        {"{'type':'double_click','x':1,'y':2,'keys':[]}", "1,2 +left1 -left1 +left2 -left2 "},
        {"{'action':'scroll','scroll_direction':'left','scroll_amount':2,'text':''}", "wheel-240,0 "},
        {"{'action':'scroll','scroll_direction':'up','scroll_amount':0,'coordinate':[1,2]}", "1,2 "},
        {"{'action':'left_click_drag','coordinate':[5,0]}", "0,0 +left1 1,0 2,0 3,0 4,0 5,0 -left1 "},
        {"{'type':'wait'}", "1000ms "},
    };
    FOR_EACH(each, cases) {
        AUTO_JSON json_t *action = parse((*each)[0]);
        AUTO_BUF struct buf events = {0};
        struct plan plan = {.area = screen_area_whole(screen)};
        struct error err;
        if (action_compile(action, &plan, &err) < 0)
            fail_msg("%s: %s", (*each)[0], err.message);
        for (size_t i = 0; i < plan.batch.count; i++)
            describe(&plan.batch.events[i], &events);
        assert_string_equal(buf_text(&events), (*each)[1]);
        batch_clear(&plan.batch);
    }
}

static void a_field_that_would_be_ignored_is_refused_by_name(void **state)
{
    static const char *const cases[][2] = {
        {"{'type':'tool_use','toolset_name':'browser','name':'left_click','input':{'target':{'ref':'a'}}}",
         "browser"},
        {"{'toolset_name':'browser','action':'left_click','target':{'ref':'a'}}", "browser"},
        {"{'name':'left_click','input':{'target':{'ref':'a'}}}", "target"},
        {"{'name':'left_click','input':{},'coordinate':[1,1]}", "coordinate"},
        {"{'name':'left_click','input':'here'}", "input"},
        {"{'action':'type','text':'a','coordinate':[1,1]}", "coordinate"},
        {"{'action':'left_click','x':1,'y':1}", "\"x\""},
        {"{'action':'left_click','text':'shift','key':'ctrl'}", "both"},
        {"{'action':'screenshot','region':[0,0,1,1]}", "region"},
        {"{'type':'click','coordinate':[1,1]}", "coordinate"},
        {"{'type':'move','x':1,'y':1,'scroll_y':5}", "scroll_y"},
        {"{'type':'wait','ms':5}", "ms"},
        {"{'type':'drag','path':[{'x':1,'y':1},{'x':2,'y':2,'hold':1}]}", "hold"},
        {"{'action':{'type':'wait'},'actions':[{'type':'wait'}]}", "\"action\""},
        {"{'action':{'type':'wait'},'display':2}", "display"},
        {"{'actions':[{'action':'zoom','region':[0,0,9,9]},{'action':'screenshot'}]}", "one picture"},
    };
    FOR_EACH(each, cases) {
        AUTO_JSON json_t *action = parse((*each)[0]);
        struct plan plan = {.area = screen_area_whole(screen)};
        struct error err;
        if (action_compile(action, &plan, &err) == 0 || !strstr(err.message, (*each)[1]))
            fail_msg("%s was not refused for %s", (*each)[0], (*each)[1]);
        batch_clear(&plan.batch);
    }
}

static void bad_actions_are_refused(void **state)
{
    static const char *const cases[] = {
        "{}",
        "{'actions':3}",
        "{'actions':[3]}",
        "{'action':'key'}",
        "{'action':'key','text':''}",
        "{'action':'key','text':'ctrl+'}",
        "{'action':'key','text':'__'}",
        "{'action':'key','text':'F25'}",
        "{'action':'hold_key'}",
        "{'action':'wait','duration':-1}",
        "{'action':'zoom'}",
        "{'action':'mouse_move'}",
        "{'action':'left_click','coordinate':[1]}",
        "{'action':'scroll','scroll_direction':'in'}",
        "{'type':'click','x':1}",
        "{'type':'click','x':1280,'y':0}",
        "{'type':'click','button':'big'}",
        "{'type':'drag','path':[{'x':1,'y':1}]}",
        "{'type':'drag','path':[{},{}]}",
        "{'type':'keypress','keys':[]}",
        "{'type':'scroll','x':1,'y':1,'scroll_y':1e99}",
        "{'type':'move','x':1,'y':1,'keys':[7]}",
    };
    FOR_EACH(text, cases) {
        AUTO_JSON json_t *action = parse(*text);
        struct plan plan = {.area = screen_area_whole(screen)};
        struct error err;
        if (action_compile(action, &plan, &err) == 0 || err.code != ERR_INVALID_ARGUMENT)
            fail_msg("%s was not refused as invalid", *text);
        batch_clear(&plan.batch);
    }
}

static void every_key_answers_to_its_code(void **state)
{
    for (size_t i = 0; key_at(i); i++) {
        AUTO_JSON json_t *name = json_string(key_at(i)->code);
        struct chord chord;
        struct error err;
        assert_int_equal(chord_parse(name, &chord, &err), 0);
        assert_int_equal(chord.count, 1);
        assert_ptr_equal(chord.keys[0], key_at(i));
    }
}

static void random_text(struct buf *text)
{
    for (size_t left = random_size(6); left > 0; left--)
        utf8_append(text, random_below(5) ? ' ' + random_below(95) : 0xA0 + random_below(0xD000));
}

static void typing_gives_the_text_back(void **state)
{
    for (int round = 0; round < 500; round++) {
        AUTO_BUF struct buf text = {0}, typed = {0};
        struct plan plan = {0};
        struct input_state now = {0};
        random_text(&text);
        plan_type(&plan, text.data, text.length);
        for (size_t i = 0; i < plan.batch.count; i++) {
            const struct input_event *event = &plan.batch.events[i];
            input_apply(&now, event);
            AUTO_JSON json_t *params = event->kind == INPUT_KEY ? key_event_params(event, &now, false) : NULL;
            if (params)
                buf_append_text(&typed, json_get_string(params, "text", ""));
            else
                utf8_append(&typed, event->character);
        }
        assert_string_equal(buf_text(&typed), buf_text(&text));
        batch_clear(&plan.batch);
    }
}

static json_t *random_keys(void)
{
    json_t *names = json_array();
    for (uint32_t left = 1 + random_below(4); left > 0; left--)
        json_array_append_new(names, json_string(key_at(random_below(random_below(2) ? 8 : 100))->code));
    return names;
}

static void add_random_gesture(struct plan *plan, const char *tool)
{
    AUTO_BUF struct buf text = {0};
    random_text(&text);
    AUTO_JSON json_t *arguments =
        json_pack("{so so* ss ss s[[ii][ii]]}", "keys", random_keys(), "modifiers",
                  random_below(2) ? random_keys() : NULL, "text", buf_text(&text), "button",
                  button_names[random_below(BUTTON_COUNT)], "path", 1, 2, 30, 40);
    struct error err;
    assert_int_equal(gesture_compile(tool, arguments, plan, &err), 0);
}

static void nothing_stays_held_wherever_a_plan_is_cut(void **state)
{
    static const char *const tools[] = {"computer_click", "computer_drag",          "computer_type",
                                        "computer_key",   "computer_keyboard_down", "computer_pointer_down"};
    enum {
        FIRST_THAT_HOLDS = 4
    };
    for (int round = 0; round < 1000; round++) {
        struct plan plan = {.area = screen_area_whole(screen)};
        for (uint32_t left = random_below(3); left > 0; left--)
            add_random_gesture(&plan, tools[FIRST_THAT_HOLDS + random_below(2)]);
        batch_clear(&plan.batch);
        struct input_state before = plan.state, now = before;
        uint32_t tool = random_below(COUNT(tools));
        add_random_gesture(&plan, tools[tool]);
        if (tool < FIRST_THAT_HOLDS) {
            assert_memory_equal(plan.state.keys, before.keys, sizeof(before.keys));
            assert_int_equal(plan.state.buttons & ~before.buttons, 0);
        }
        AUTO_BATCH struct batch releases = {0};
        batch_undo(&plan.batch, &before, &releases);
        for (size_t cut = 0; cut < plan.batch.count; cut++) {
            input_apply(&now, &plan.batch.events[cut]);
            struct input_state after = now;
            for (size_t i = 0; i < releases.count; i++)
                input_apply(&after, &releases.events[i]);
            assert_memory_equal(after.keys, before.keys, sizeof(before.keys));
            assert_int_equal(after.buttons & ~before.buttons, 0);
        }
        batch_clear(&plan.batch);
    }
}

static void points_of_a_frame_land_in_its_region(void **state)
{
    struct screen_area whole = screen_area_whole(screen), area, parsed;
    struct error err;
    for (int round = 0; round < 2000; round++) {
        int x0 = (int)random_below(600), y0 = (int)random_below(300);
        int x1 = x0 + 1 + (int)random_below(680), y1 = y0 + 50 + (int)random_below(450);
        AUTO_JSON json_t *region = json_pack("[iiii]", x0, y0, x1, y1);
        assert_int_equal(screen_area_select(screen, &whole, region, 16 + (int)random_below(700), &area, &err),
                         0);
        AUTO_JSON json_t *id = screen_area_id(&area);
        assert_int_equal(screen_area_parse(json_string_value(id), screen, &parsed, &err), 0);
        assert_memory_equal(&parsed, &area, sizeof(area));

        struct point seen = {(int)random_below(area.size.width), (int)random_below(area.size.height)}, point;
        AUTO_JSON json_t *x = json_integer(seen.x), *y = json_integer(seen.y);
        assert_int_equal(screen_area_to_screen(&area, x, y, &point, &err), 0);
        assert_in_range(point.x, x0, x1 - 1);
        assert_in_range(point.y, y0, y1 - 1);
        point = screen_area_from_screen(&area, point);
        assert_memory_equal(&point, &seen, sizeof(seen));
    }
    static const char *const bad[] = {"", "0,0,9,9@0x0", "0,0,1281,9@9x9", "9,9,0,0@1x1", "0,0,9,9@9x9 "};
    FOR_EACH(id, bad)
        assert_int_equal(screen_area_parse(*id, screen, &parsed, &err), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(actions_compile_to_events),
        cmocka_unit_test(bad_actions_are_refused),
        cmocka_unit_test(a_field_that_would_be_ignored_is_refused_by_name),
        cmocka_unit_test(every_key_answers_to_its_code),
        cmocka_unit_test(typing_gives_the_text_back),
        cmocka_unit_test(nothing_stays_held_wherever_a_plan_is_cut),
        cmocka_unit_test(points_of_a_frame_land_in_its_region),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
