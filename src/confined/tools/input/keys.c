#include "confined/tools/input/keys.h"

#include "lib/base/text.h"

#include <ctype.h>

// clang-format off
#define LETTER(upper, lower, number) {"Key" upper, lower, upper, number, (number) + 0x20}
#define FUNCTION(n) {"F" #n, "F" #n, NULL, 111 + (n), 0xffbd + (n)}
#define NUMPAD(n) {"Numpad" #n, #n, NULL, 96 + (n), 0xffb0 + (n), "KP_" #n}

/* Of two keys with one value, the earlier is the one that the value names. */
static const struct key keys[] = {
    {"ShiftLeft", "Shift", NULL, 16, 0xffe1, "Shift_L", NULL, MODIFIER_SHIFT},
    {"ShiftRight", "Shift", NULL, 16, 0xffe2, "Shift_R", NULL, MODIFIER_SHIFT},
    {"ControlLeft", "Control", NULL, 17, 0xffe3, "Control_L ctrl ctl ControlOrMeta", NULL, MODIFIER_CONTROL},
    {"ControlRight", "Control", NULL, 17, 0xffe4, "Control_R", NULL, MODIFIER_CONTROL},
    {"AltLeft", "Alt", NULL, 18, 0xffe9, "Alt_L option opt", NULL, MODIFIER_ALT},
    {"AltRight", "Alt", NULL, 18, 0xffea, "Alt_R AltGr", NULL, MODIFIER_ALT},
    {"MetaLeft", "Meta", NULL, 91, 0xffeb, "Super_L Meta_L super cmd command win windows", NULL, MODIFIER_META},
    {"MetaRight", "Meta", NULL, 92, 0xffec, "Super_R Meta_R", NULL, MODIFIER_META},
    {"Enter", "Enter", NULL, 13, 0xff0d, "Return"},
    {"Tab", "Tab", NULL, 9, 0xff09, NULL, "ISO_Left_Tab"},
    {"Backspace", "Backspace", NULL, 8, 0xff08, "bksp"},
    {"Escape", "Escape", NULL, 27, 0xff1b, "esc"},
    {"Delete", "Delete", NULL, 46, 0xffff, "del"},
    {"Insert", "Insert", NULL, 45, 0xff63, "ins"},
    {"Home", "Home", NULL, 36, 0xff50},
    {"End", "End", NULL, 35, 0xff57},
    {"PageUp", "PageUp", NULL, 33, 0xff55, "Prior pgup"},
    {"PageDown", "PageDown", NULL, 34, 0xff56, "Next pgdn pgdown"},
    {"ArrowLeft", "ArrowLeft", NULL, 37, 0xff51, "Left LeftArrow"},
    {"ArrowUp", "ArrowUp", NULL, 38, 0xff52, "Up UpArrow"},
    {"ArrowRight", "ArrowRight", NULL, 39, 0xff53, "Right RightArrow"},
    {"ArrowDown", "ArrowDown", NULL, 40, 0xff54, "Down DownArrow"},
    {"CapsLock", "CapsLock", NULL, 20, 0xffe5, "caps"},
    {"NumLock", "NumLock", NULL, 144, 0xff7f},
    {"ScrollLock", "ScrollLock", NULL, 145, 0xff14},
    {"PrintScreen", "PrintScreen", NULL, 44, 0xff61, "Print prtsc"},
    {"Pause", "Pause", NULL, 19, 0xff13, "Break"},
    {"ContextMenu", "ContextMenu", NULL, 93, 0xff67, "Menu apps"},
    {"Help", "Help", NULL, 47, 0xff6a},
    {"BrowserBack", "BrowserBack", NULL, 166, 0x1008ff26, "XF86Back"},
    {"BrowserForward", "BrowserForward", NULL, 167, 0x1008ff27, "XF86Forward"},
    {"BrowserRefresh", "BrowserRefresh", NULL, 168, 0x1008ff73, "XF86Reload XF86Refresh"},
    {"AudioVolumeMute", "AudioVolumeMute", NULL, 173, 0x1008ff12, "XF86AudioMute VolumeMute"},
    {"AudioVolumeDown", "AudioVolumeDown", NULL, 174, 0x1008ff11, "XF86AudioLowerVolume VolumeDown"},
    {"AudioVolumeUp", "AudioVolumeUp", NULL, 175, 0x1008ff13, "XF86AudioRaiseVolume VolumeUp"},
    {"MediaTrackNext", "MediaTrackNext", NULL, 176, 0x1008ff17, "XF86AudioNext"},
    {"MediaTrackPrevious", "MediaTrackPrevious", NULL, 177, 0x1008ff16, "XF86AudioPrev"},
    {"MediaStop", "MediaStop", NULL, 178, 0x1008ff15, "XF86AudioStop"},
    {"MediaPlayPause", "MediaPlayPause", NULL, 179, 0x1008ff14, "XF86AudioPlay"},
    {"Space", " ", NULL, 32, 0x20, "Spacebar"},
    {"Backquote", "`", "~", 192, 0x60, "grave backtick", "asciitilde tilde"},
    {"Minus", "-", "_", 189, 0x2d, "hyphen dash", "underscore"},
    {"Equal", "=", "+", 187, 0x3d, "equals", "plus"},
    {"BracketLeft", "[", "{", 219, 0x5b, NULL, "braceleft"},
    {"BracketRight", "]", "}", 221, 0x5d, NULL, "braceright"},
    {"Backslash", "\\", "|", 220, 0x5c, NULL, "bar pipe"},
    {"Semicolon", ";", ":", 186, 0x3b, NULL, "colon"},
    {"Quote", "'", "\"", 222, 0x27, "apostrophe", "quotedbl"},
    {"Comma", ",", "<", 188, 0x2c, NULL, "less"},
    {"Period", ".", ">", 190, 0x2e, "dot", "greater"},
    {"Slash", "/", "?", 191, 0x2f, NULL, "question"},
    {"Digit0", "0", ")", 48, 0x30, NULL, "parenright"},
    {"Digit1", "1", "!", 49, 0x31, NULL, "exclam"},
    {"Digit2", "2", "@", 50, 0x32, NULL, "at"},
    {"Digit3", "3", "#", 51, 0x33, NULL, "numbersign hash"},
    {"Digit4", "4", "$", 52, 0x34, NULL, "dollar"},
    {"Digit5", "5", "%", 53, 0x35, NULL, "percent"},
    {"Digit6", "6", "^", 54, 0x36, NULL, "asciicircum caret"},
    {"Digit7", "7", "&", 55, 0x37, NULL, "ampersand"},
    {"Digit8", "8", "*", 56, 0x38, NULL, "asterisk"},
    {"Digit9", "9", "(", 57, 0x39, NULL, "parenleft"},
    LETTER("A", "a", 65), LETTER("B", "b", 66), LETTER("C", "c", 67), LETTER("D", "d", 68),
    LETTER("E", "e", 69), LETTER("F", "f", 70), LETTER("G", "g", 71), LETTER("H", "h", 72),
    LETTER("I", "i", 73), LETTER("J", "j", 74), LETTER("K", "k", 75), LETTER("L", "l", 76),
    LETTER("M", "m", 77), LETTER("N", "n", 78), LETTER("O", "o", 79), LETTER("P", "p", 80),
    LETTER("Q", "q", 81), LETTER("R", "r", 82), LETTER("S", "s", 83), LETTER("T", "t", 84),
    LETTER("U", "u", 85), LETTER("V", "v", 86), LETTER("W", "w", 87), LETTER("X", "x", 88),
    LETTER("Y", "y", 89), LETTER("Z", "z", 90),
    FUNCTION(1), FUNCTION(2), FUNCTION(3), FUNCTION(4), FUNCTION(5), FUNCTION(6),
    FUNCTION(7), FUNCTION(8), FUNCTION(9), FUNCTION(10), FUNCTION(11), FUNCTION(12),
    FUNCTION(13), FUNCTION(14), FUNCTION(15), FUNCTION(16), FUNCTION(17), FUNCTION(18),
    FUNCTION(19), FUNCTION(20), FUNCTION(21), FUNCTION(22), FUNCTION(23), FUNCTION(24),
    NUMPAD(0), NUMPAD(1), NUMPAD(2), NUMPAD(3), NUMPAD(4),
    NUMPAD(5), NUMPAD(6), NUMPAD(7), NUMPAD(8), NUMPAD(9),
    {"NumpadMultiply", "*", NULL, 106, 0xffaa, "KP_Multiply"},
    {"NumpadAdd", "+", NULL, 107, 0xffab, "KP_Add"},
    {"NumpadSubtract", "-", NULL, 109, 0xffad, "KP_Subtract"},
    {"NumpadDecimal", ".", NULL, 110, 0xffae, "KP_Decimal"},
    {"NumpadDivide", "/", NULL, 111, 0xffaf, "KP_Divide"},
    {"NumpadEnter", "Enter", NULL, 13, 0xff8d, "KP_Enter"},
};
// clang-format on
_Static_assert(COUNT(keys) <= KEY_COUNT_MAX, "KEY_COUNT_MAX is too small");

const struct key *key_at(size_t index)
{
    return index < COUNT(keys) ? &keys[index] : NULL;
}

size_t key_index(const struct key *key)
{
    return key - keys;
}

const struct key *key_shift(void)
{
    return &keys[0];
}

/* Letter case and underscores do not matter, so PageUp, Page_Up and PAGEUP are one name. */
static bool same_word(const char *name, size_t length, const char *word)
{
    for (const char *end = name + length; name < end; name++) {
        if (*name == '_' || *name == ' ')
            continue;
        word += *word == '_';
        if (!*word || tolower((unsigned char)*name) != tolower((unsigned char)*word++))
            return false;
    }
    return !*word || *word == ' ';
}

static bool among(const char *name, size_t length, const char *words)
{
    for (; words && *words; words += strcspn(words, " "), words += *words == ' ')
        if (*words != ' ' && same_word(name, length, words))
            return true;
    return false;
}

static const struct key *find_word(const char *name, size_t length, bool *shifted)
{
    FOR_EACH(key, keys) {
        *shifted = among(name, length, key->shifted_names);
        if (*shifted || among(name, length, key->code) || among(name, length, key->names) ||
            (key->modifier && among(name, length, key->value)))
            return key;
    }
    return NULL;
}

const struct key *key_for_character(uint32_t character, bool *shifted)
{
    const char *word = character == '\n' || character == '\r' ? "Enter" : character == '\t' ? "Tab" : NULL;
    if (word)
        return find_word(word, strlen(word), shifted);
    if (character < ' ' || character > '~')
        return NULL;
    const char text[] = {(char)character, 0};
    FOR_EACH(key, keys) {
        *shifted = key->shifted && streq(key->shifted, text);
        if (*shifted || streq(key->value, text))
            return key;
    }
    return NULL;
}

static int add_key(struct chord *chord, const struct key *key, struct error *err)
{
    for (size_t i = 0; i < chord->count; i++)
        if (chord->keys[i] == key)
            return 0;
    if (chord->count == CHORD_MAX)
        return fail(err, ERR_TOO_LARGE, "a chord has at most %d keys", CHORD_MAX);
    chord->keys[chord->count++] = key;
    return 0;
}

static int add_name(struct chord *chord, const char *name, size_t length, struct error *err)
{
    for (; length > 1 && *name == ' '; length--)
        name++;
    while (length > 1 && name[length - 1] == ' ')
        length--;
    bool shifted = false;
    const struct key *key =
        length == 1 ? key_for_character((unsigned char)*name, &shifted) : find_word(name, length, &shifted);
    if (!key) {
        fail(err, ERR_INVALID_ARGUMENT, "unknown key \"%.*s\"", length < 100 ? (int)length : 100, name);
        return error_hint(err,
                          "give one chord, such as Enter, PageDown or Control+a; computer_type types text");
    }
    unsigned modifiers = 0;
    for (size_t i = 0; i < chord->count; i++)
        modifiers |= chord->keys[i]->modifier;
    if ((modifiers & MODIFIER_SHIFT) || (modifiers && length == 1 && isalpha((unsigned char)*name)))
        shifted = false;
    if (shifted && add_key(chord, key_shift(), err) < 0)
        return -1;
    return add_key(chord, key, err);
}

static int add_names(struct chord *chord, const json_t *names, struct error *err)
{
    const char *text = json_string_value(names);
    if (!text)
        return fail(err, ERR_INVALID_ARGUMENT, "expected the name of a key, or a list of names");
    for (;;) {
        /* A plus where a name should begin is the key itself. */
        size_t length = strspn(text, " ");
        length = text[length] ? length + 1 + strcspn(text + length + 1, "+") : length;
        if (add_name(chord, text, length, err) < 0)
            return -1;
        if (!text[length])
            return 0;
        text += length + 1;
    }
}

int chord_parse(const json_t *names, struct chord *chord, struct error *err)
{
    *chord = (struct chord){0};
    if (!json_is_array(names))
        return names ? add_names(chord, names, err) : 0;
    for (size_t i = 0; i < json_array_size(names); i++)
        if (add_names(chord, json_array_get(names, i), err) < 0)
            return -1;
    return 0;
}
