#include "x11/keyboard.h"

enum {
    KEYCODES = 256,
    FIRST_USABLE = 9, /* programs take 8 for no key */
    UNICODE_KEYSYMS = 0x01000000,
};

static struct key {
    xcb_keysym_t keysym;
    bool spare, on_loan;
} keys[KEYCODES];

xcb_keysym_t keysym_of_character(uint32_t character)
{
    return character < 0x100 ? character : UNICODE_KEYSYMS + character;
}

static void assign(struct display *display, struct key *key, xcb_keysym_t keysym)
{
    if (key->keysym != keysym)
        xcb_change_keyboard_mapping(display->x, 1, (xcb_keycode_t)(key - keys), 2,
                                    (xcb_keysym_t[]){keysym, keysym});
    key->keysym = keysym;
}

/* No real key gives the same character with and without Shift, but for the space. */
static bool looks_lent(const xcb_keysym_t *levels)
{
    bool is_character =
        (levels[0] >= 0xa0 && levels[0] < 0x100) || (levels[0] >> 24) == (UNICODE_KEYSYMS >> 24);
    return is_character && levels[0] == levels[1];
}

void keyboard_refresh(struct display *display)
{
    const xcb_setup_t *setup = xcb_get_setup(display->x);
    int count = setup->max_keycode - setup->min_keycode + 1;
    AUTO_FREE xcb_get_keyboard_mapping_reply_t *map = xcb_get_keyboard_mapping_reply(
        display->x, xcb_get_keyboard_mapping(display->x, setup->min_keycode, count), NULL);
    int width = map ? map->keysyms_per_keycode : 0;
    for (int i = 0; width >= 2 && i < count; i++) {
        const xcb_keysym_t *levels = xcb_get_keyboard_mapping_keysyms(map) + i * width;
        struct key *key = &keys[setup->min_keycode + i];
        bool empty = true;
        for (int level = 0; level < width; level++)
            empty &= levels[level] == XCB_NO_SYMBOL;
        *key = (struct key){levels[0], .spare = key - keys >= FIRST_USABLE && (empty || looks_lent(levels))};
        if (key->spare)
            assign(display, key, XCB_NO_SYMBOL);
    }
}

xcb_keycode_t keyboard_find(xcb_keysym_t keysym)
{
    FOR_EACH(key, keys)
        if (key->keysym == keysym && !key->spare)
            return (xcb_keycode_t)(key - keys);
    return 0;
}

xcb_keycode_t keyboard_borrow(struct display *display, xcb_keysym_t keysym)
{
    struct key *chosen = NULL;
    FOR_EACH(key, keys)
        if (key->spare && (key->keysym == keysym || (!chosen && !key->on_loan)))
            chosen = key;
    if (!chosen)
        return 0;
    chosen->on_loan = true;
    assign(display, chosen, keysym);
    return (xcb_keycode_t)(chosen - keys);
}

bool keyboard_has_loans(void)
{
    FOR_EACH(key, keys)
        if (key->on_loan)
            return true;
    return false;
}

void keyboard_end_loans(struct display *display, bool restore)
{
    FOR_EACH(key, keys) {
        key->on_loan = false;
        if (key->spare && restore)
            assign(display, key, XCB_NO_SYMBOL);
    }
}
