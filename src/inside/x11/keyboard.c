/*
 * X11 carries keycodes, which each program looks up in the keyboard's map. A symbol that the map lacks is
 * typed by borrowing an unused keycode for it. There are few of those, so text goes in rounds: borrow, type,
 * and wait for the program. It fetches the map only when it handles a key, so a keycode that changed any
 * sooner would give it the wrong character.
 *
 * The borrowed keycodes are listed on the root window, for the next driver to give back if this one is
 * killed.
 */

#include "inside/x11/driver.h"

#include <poll.h>
#include <string.h>

#define BORROWED_PROPERTY "_HUTCH_BORROWED_KEYCODES"

enum {
    KEYCODES = 256,
    /* Keycode 8 is 0 to toolkits that count as the kernel does, and they take that for no key. */
    FIRST_SPARE = 9,
    CATCH_UP_MS = 10000,
    GRACE_MS = 150, /* for a program that answers no ping */
    KEYSYM_UNICODE = 0x1000000,
    KEYSYM_KEYPAD_FIRST = 0xffae,
    KEYSYM_KEYPAD_LAST = 0xffb9,
    KEYSYM_MODIFIER_FIRST = 0xffe1,
    KEYSYM_MODIFIER_LAST = 0xffee,
    NUM_LOCK = XCB_MOD_MASK_2,
};

struct symbols {
    xcb_keysym_t plain, shifted; /* `shifted` is 0 if any will do */
};

static struct slot {
    struct symbols symbols;
    bool unused; /* in the display's own map */
    bool borrowed;
    bool needed; /* in this round */
    xcb_keysym_t held_as;
} slots[KEYCODES];

static xcb_atom_t borrowed_property;

static uint8_t keycode_of(const struct slot *slot)
{
    return slot - slots;
}

static int read_map(struct error *err)
{
    const xcb_setup_t *setup = xcb_get_setup(x11);
    int count = setup->max_keycode - setup->min_keycode + 1;
    AUTO_FREE xcb_get_keyboard_mapping_reply_t *map =
        X11_ASK(get_keyboard_mapping, setup->min_keycode, count);
    if (!map || map->keysyms_per_keycode < 2)
        return fail(err, ERR_UNAVAILABLE, "cannot read the keyboard's map");
    const xcb_keysym_t *row = xcb_get_keyboard_mapping_keysyms(map);
    for (int i = 0; i < count; i++, row += map->keysyms_per_keycode) {
        struct slot *slot = &slots[setup->min_keycode + i];
        slot->symbols = (struct symbols){row[0], row[1]};
        slot->unused = keycode_of(slot) >= FIRST_SPARE;
        for (int column = 0; column < map->keysyms_per_keycode && !slot->borrowed; column++)
            slot->unused &= row[column] == XCB_NO_SYMBOL;
    }
    return 0;
}

static void list_borrowed(void)
{
    uint8_t keycodes[KEYCODES];
    size_t count = 0;
    FOR_EACH(slot, slots)
        if (slot->borrowed)
            keycodes[count++] = keycode_of(slot);
    xcb_change_property(x11, XCB_PROP_MODE_REPLACE, x11_root, borrowed_property, XCB_ATOM_CARDINAL, 8, count,
                        keycodes);
}

/* A lone capital would be taken for a letter key, and give its small letter. So both levels are set. */
static void assign(struct slot *slot, struct symbols symbols)
{
    slot->symbols = (struct symbols){symbols.plain, symbols.shifted ?: symbols.plain};
    xcb_change_keyboard_mapping(x11, 1, keycode_of(slot), 2,
                                (xcb_keysym_t[]){slot->symbols.plain, slot->symbols.shifted});
}

static void give_back(void)
{
    bool changed = false;
    FOR_EACH(slot, slots) {
        if (!slot->borrowed || slot->held_as)
            continue;
        assign(slot, (struct symbols){XCB_NO_SYMBOL});
        slot->borrowed = false;
        changed = true;
    }
    if (changed)
        list_borrowed();
}

static int catch_up(int grace_ms, struct error *err)
{
    enum catch_up result = clients_await_focused(CATCH_UP_MS);
    if (result == STILL_BUSY)
        return fail(err, ERR_TIMEOUT, "the focused window has not responded for %d s", CATCH_UP_MS / 1000);
    if (result == CANNOT_TELL)
        poll(NULL, 0, grace_ms);
    return 0;
}

void keyboard_reset(void)
{
    borrowed_property = x11_atom(BORROWED_PROPERTY);
    /* XTEST is a keyboard of its own, so this does nothing to keys that a person holds. */
    for (int keycode = xcb_get_setup(x11)->min_keycode; keycode < KEYCODES; keycode++)
        x11_fake(XCB_KEY_RELEASE, keycode);
    memset(slots, 0, sizeof(slots));
    AUTO_FREE xcb_get_property_reply_t *list =
        X11_ASK(get_property, false, x11_root, borrowed_property, XCB_ATOM_CARDINAL, 0, KEYCODES / 4);
    for (int i = 0; list && i < xcb_get_property_value_length(list); i++)
        slots[((const uint8_t *)xcb_get_property_value(list))[i]].borrowed = true;
    give_back();
}

static struct symbols symbols_of(const struct x11_event *event)
{
    if (event->kind == X11_KEY)
        return (struct symbols){event->code, event->shifted};
    bool is_latin_1 = event->code >= 0xa0 && event->code <= 0xff;
    xcb_keysym_t keysym = is_latin_1 ? event->code : KEYSYM_UNICODE + event->code;
    return (struct symbols){keysym, keysym};
}

/* These are on the second level of their keys, which Num Lock selects. */
static bool needs_num_lock(xcb_keysym_t keysym)
{
    return keysym >= KEYSYM_KEYPAD_FIRST && keysym <= KEYSYM_KEYPAD_LAST;
}

static struct slot *find(struct symbols wanted)
{
    FOR_EACH(slot, slots)
        if (slot->held_as == wanted.plain)
            return slot;
    FOR_EACH(slot, slots) {
        struct symbols has = slot->symbols;
        if (needs_num_lock(wanted.plain)
                ? has.shifted == wanted.plain
                : has.plain == wanted.plain && (!wanted.shifted || has.shifted == wanted.shifted))
            return slot;
    }
    return NULL;
}

static struct slot *borrow(struct symbols symbols)
{
    FOR_EACH(slot, slots) {
        if (!slot->unused || slot->needed || slot->held_as)
            continue;
        if (!slot->borrowed) {
            slot->borrowed = true;
            list_borrowed();
        }
        assign(slot, symbols);
        return slot;
    }
    return NULL;
}

struct round {
    struct slot *slots[X11_EVENTS_MAX]; /* for each event; NULL for the release of an unknown key */
    size_t count;
    bool changed_map, uses_borrowed;
};

/* Finds keycodes for as many of the events as there are keycodes for. */
static void prepare(struct round *round, const struct x11_event *events, size_t count)
{
    FOR_EACH(slot, slots)
        slot->needed = false;
    for (; round->count < count; round->count++) {
        const struct x11_event *event = &events[round->count];
        struct slot *slot = find(symbols_of(event));
        if (!slot && (event->down || event->kind == X11_TEXT)) {
            if (!(slot = borrow(symbols_of(event))))
                return;
            round->changed_map = true;
        }
        round->slots[round->count] = slot;
        if (slot) {
            slot->needed = true;
            round->uses_borrowed |= slot->borrowed;
        }
    }
}

static void press(struct slot *slot, xcb_keysym_t keysym, uint16_t locks)
{
    /* The server drops a second press of a key that is down. */
    if (slot->held_as && (keysym < KEYSYM_MODIFIER_FIRST || keysym > KEYSYM_MODIFIER_LAST))
        x11_fake(XCB_KEY_RELEASE, keycode_of(slot));
    /* A key means the same whatever a person has left locked. */
    bool prints = keysym < 0xff00 || (keysym & 0xff000000) == KEYSYM_UNICODE;
    uint8_t in_the_way = needs_num_lock(keysym) ? ~locks & NUM_LOCK : prints ? locks & XCB_MOD_MASK_LOCK : 0;
    if (in_the_way)
        x11_lock_modifiers(in_the_way, ~locks);
    x11_fake(XCB_KEY_PRESS, keycode_of(slot));
    if (in_the_way)
        x11_lock_modifiers(in_the_way, locks);
    slot->held_as = keysym;
}

static void play(const struct round *round, const struct x11_event *events)
{
    for (size_t i = 0; i < round->count; i++) {
        struct slot *slot = round->slots[i];
        bool is_text = events[i].kind == X11_TEXT;
        if (is_text || events[i].down)
            press(slot, symbols_of(&events[i]).plain, x11_state());
        if (slot && (is_text || !events[i].down)) {
            x11_fake(XCB_KEY_RELEASE, keycode_of(slot));
            slot->held_as = XCB_NO_SYMBOL;
        }
    }
}

static int play_rounds(const struct x11_event *events, size_t count, struct error *err)
{
    for (size_t done = 0; done < count;) {
        struct round round = {0};
        prepare(&round, events + done, count - done);
        if (round.count == 0)
            return fail(err, ERR_UNAVAILABLE, "the keyboard's map has no unused keycode to type with");
        /*
         * Chromium hears of a new map on a second connection, its toolkit's. Two answers mean that its
         * loop has made a whole turn since, and has read that one too.
         */
        for (int turn = 0; turn < 2 && round.changed_map; turn++)
            if (catch_up(0, err) < 0)
                return -1;
        play(&round, events + done);
        if (round.uses_borrowed && catch_up(GRACE_MS, err) < 0)
            return -1;
        done += round.count;
    }
    return 0;
}

int keyboard_perform(const struct x11_event *events, size_t count, struct error *err)
{
    if (read_map(err) < 0)
        return -1;
    int result = play_rounds(events, count, err);
    give_back();
    return result;
}
