/*
 * A table says which pairs of bytes can begin a match. The search runs over it, and tries the forms only at
 * the few places that it marks.
 */
#include "confined/secrets/mask_set.h"

#include "confined/secrets/escape.h"
#include "confined/secrets/mask_form.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <sys/param.h>
#include <sys/queue.h>

enum {
    VALUES_MAX = 1024,
    BASICS_MAX = 16,
    FORMS_MAX = 11,
    ANY_CASE_MIN = 12,  /* a shorter value in other capitals is likely to be other text */
    ENCODED_MIN = 6,    /* as is a shorter piece of base64 or hexadecimal */
    BASIC_LEAD_MAX = 32 /* of the text before the value, which the sandbox chooses and could make slow */
};

/* The forms of one value, or of one Basic credential. The first is the text that was added. */
struct entry {
    TAILQ_ENTRY(entry) link;
    size_t count;
    struct mask_form forms[FORMS_MAX];
};

TAILQ_HEAD(entries, entry); /* oldest first */

struct mask_set {
    struct entries values, basics;
    size_t longest, fewest_letters;
    bool has_space; /* in any value */
    uint8_t may_begin[1 << 16];
};

static uint16_t pair_at(const void *bytes)
{
    uint16_t pair;
    memcpy(&pair, bytes, sizeof(pair));
    return pair;
}

static void mark_pair(struct mask_set *set, unsigned first, unsigned second)
{
    set->may_begin[pair_at((uint8_t[]){(uint8_t)first, (uint8_t)second})] = 1;
}

static void mark_beginnings(struct mask_set *set, const struct mask_form *form)
{
    uint8_t lead = (uint8_t)*form->text;
    for (unsigned second = 0; second < 256; second++) {
        bool may_follow =
            form->length == 1 || escape_may_begin((uint8_t)second) || mask_form_accepts(form, 1, second);
        for (unsigned first = 0; may_follow && first < 256; first++)
            if (mask_form_accepts(form, 0, first))
                mark_pair(set, first, second);
        /* The first character may be escaped too. */
        if (second == 'u' || second == 'x' || second == '\\' ||
            (!isalnum(lead) && mask_form_accepts(form, 0, second)))
            mark_pair(set, '\\', second);
        if (isxdigit((int)second))
            mark_pair(set, '%', second);
        if (second == '#' || islower((int)second))
            mark_pair(set, '&', second);
        if (lead >= 0x80)
            mark_pair(set, 0xc0 | lead >> 6, second);
    }
}

static void add_form(struct mask_set *set, struct entry *entry, const char *text, const char *replacement,
                     enum mask_alphabet alphabet)
{
    struct mask_form *form = &entry->forms[entry->count++];
    *form = mask_form_make(text, replacement, alphabet);
    set->longest = MAX(set->longest, form->length);
    FOR_EACH(print, form->prints)
        set->fewest_letters = MIN(set->fewest_letters, print->count);
    mark_beginnings(set, form);
}

static void drop_oldest(struct entries *list)
{
    struct entry *entry = TAILQ_FIRST(list);
    TAILQ_REMOVE(list, entry, link);
    for (size_t i = 0; i < entry->count; i++)
        mask_form_clear(&entry->forms[i]);
    free(entry);
}

/* Returns an entry to fill, or NULL if the list has the text, which then counts as the newest. */
static struct entry *admit(struct entries *list, size_t most, const char *text)
{
    struct entry *entry;
    size_t count = 0;
    TAILQ_FOREACH(entry, list, link) {
        if (streq(entry->forms[0].text, text)) {
            TAILQ_REMOVE(list, entry, link);
            TAILQ_INSERT_TAIL(list, entry, link);
            return NULL;
        }
        count++;
    }
    if (count == most)
        drop_oldest(list);
    entry = NEW(struct entry);
    TAILQ_INSERT_TAIL(list, entry, link);
    return entry;
}

static char *base64_of(const char *text)
{
    struct buf encoded = {0};
    base64_append_encoded(&encoded, text, strlen(text));
    return buf_take(&encoded);
}

/* The characters that `text` alone decides, in the base64 of something that has `offset` bytes before it. */
static char *base64_within(const char *text, size_t offset)
{
    AUTO_FREE char *shifted = xasprintf("%*s%s", (int)offset, "", text);
    AUTO_FREE char *encoded = base64_of(shifted);
    size_t start = (offset * 8 + 5) / 6, end = strlen(shifted) * 8 / 6;
    return xstrndup(encoded + start, end - start);
}

static void add_base64(struct mask_set *set, struct entry *entry, const char *value, const char *placeholder)
{
    AUTO_FREE char *alone = base64_of(value);
    AUTO_FREE char *placeholder_alone = base64_of(placeholder);
    if (strchr(alone, '='))
        add_form(set, entry, alone, placeholder_alone, MASK_BASE64);
    /* With the same length modulo 3, what follows the value still decodes. */
    int missing = (int)((strlen(value) + 2 * strlen(placeholder)) % 3);
    AUTO_FREE char *padded = xasprintf("%s%*s", placeholder, missing, "");
    for (size_t offset = 0; offset < 3; offset++) {
        AUTO_FREE char *text = base64_within(value, offset);
        AUTO_FREE char *replacement = base64_within(padded, offset);
        if (strlen(text) >= ENCODED_MIN)
            add_form(set, entry, text, replacement, MASK_BASE64);
        if (MIN(strlen(text), strlen(replacement)) >= MASK_UNBROKEN + ENCODED_MIN) /* after an early break */
            add_form(set, entry, text + MASK_UNBROKEN, replacement + MASK_UNBROKEN, MASK_BASE64);
    }
}

static char *hex_of(const char *text)
{
    struct buf encoded = {0};
    for (; *text; text++)
        buf_printf(&encoded, "%02x", (uint8_t)*text);
    return buf_take(&encoded);
}

void mask_set_add(struct mask_set *set, const char *value, const char *placeholder)
{
    struct entry *entry = *value ? admit(&set->values, VALUES_MAX, value) : NULL;
    if (!entry)
        return;
    add_form(set, entry, value, placeholder, strlen(value) >= ANY_CASE_MIN ? MASK_ANY_CASE : MASK_EXACT);
    add_base64(set, entry, value, placeholder);
    set->has_space |= strchr(value, ' ') != NULL;
    AUTO_FREE char *hex = hex_of(value);
    AUTO_FREE char *placeholder_hex = hex_of(placeholder);
    if (strlen(value) < ENCODED_MIN)
        return;
    add_form(set, entry, hex, placeholder_hex, MASK_ANY_CASE);
    for (size_t width = 2; width <= 4; width += 2) { /* UTF-16 and UTF-32 */
        add_form(set, entry, value, placeholder, MASK_EXACT);
        entry->forms[entry->count - 1].gap = width - 1;
    }
    mark_pair(set, (uint8_t)*value, 0);
}

void mask_set_add_basic(struct mask_set *set, const char *sent, const char *written)
{
    size_t common = 0;
    while (sent[common] && sent[common] == written[common])
        common++;
    size_t skipped = common - MIN(common, BASIC_LEAD_MAX);
    struct entry *entry = sent[common] ? admit(&set->basics, BASICS_MAX, sent + skipped) : NULL;
    if (entry)
        add_form(set, entry, sent + skipped, written + skipped, MASK_BASE64);
}

struct mask_set *mask_set_create(void)
{
    struct mask_set *set = NEW(struct mask_set);
    TAILQ_INIT(&set->values);
    TAILQ_INIT(&set->basics);
    set->fewest_letters = SIZE_MAX;
    return set;
}

void mask_set_destroy(struct mask_set *set)
{
    while (!TAILQ_EMPTY(&set->values))
        drop_oldest(&set->values);
    while (!TAILQ_EMPTY(&set->basics))
        drop_oldest(&set->basics);
    free(set);
}

size_t mask_set_reach(const struct mask_set *set)
{
    return set->longest * ESCAPE_SIZE_MAX;
}

/* The last byte has no pair, so it is always a candidate. */
static size_t next_candidate(const uint8_t *may_begin, const char *data, size_t at, size_t length)
{
    for (; at + 8 < length; at += 8) {
        const char *bytes = data + at;
        if (may_begin[pair_at(bytes)] | may_begin[pair_at(bytes + 1)] | may_begin[pair_at(bytes + 2)] |
            may_begin[pair_at(bytes + 3)] | may_begin[pair_at(bytes + 4)] | may_begin[pair_at(bytes + 5)] |
            may_begin[pair_at(bytes + 6)] | may_begin[pair_at(bytes + 7)])
            break;
    }
    while (at + 1 < length && !may_begin[pair_at(data + at)])
        at++;
    return at;
}

/* The longest form at the front of `data`: its size, or 0, or MASK_PARTIAL. */
static ssize_t match_front(const struct entries *list, const char *data, size_t length, bool last,
                           const struct mask_form **found)
{
    uint32_t escaped;
    int escape_size = escape_read(data, length, true, &escaped);
    if (escape_size == ESCAPE_PARTIAL && !last)
        return MASK_PARTIAL;
    ssize_t longest = 0;
    const struct entry *entry;
    TAILQ_FOREACH(entry, list, link) {
        for (const struct mask_form *form = entry->forms; form < entry->forms + entry->count; form++) {
            if (!mask_form_accepts(form, 0, (uint8_t)*data) &&
                (escape_size <= 0 || (escaped < 0x80 && !mask_form_accepts(form, 0, escaped))))
                continue;
            ssize_t size = mask_form_match(form, data, length, last);
            if (size == MASK_PARTIAL)
                return MASK_PARTIAL;
            if (size > longest) {
                longest = size;
                *found = form;
            }
        }
    }
    return longest;
}

/*
 * The sandbox chose the text around the value in Basic credentials. If that could take in the beginning of a
 * value that goes on after them, the reply would tell it whether it had guessed that beginning.
 */
static ssize_t match_basic(const struct mask_set *set, const char *data, size_t length, bool last,
                           const struct mask_form **found)
{
    ssize_t size = match_front(&set->basics, data, length, last, found);
    for (ssize_t at = 1; at < size; at++) {
        ssize_t inner = match_front(&set->values, data + at, length - (size_t)at, last,
                                    &(const struct mask_form *){NULL});
        if (inner == MASK_PARTIAL)
            return MASK_PARTIAL;
        if (at + inner > size)
            return 0;
    }
    return size;
}

struct mask_match mask_set_find(const struct mask_set *set, const char *data, size_t length, size_t covered,
                                bool last)
{
    for (size_t at = 0; (at = next_candidate(set->may_begin, data, at, length)) < length; at++) {
        const struct mask_form *for_value = NULL, *for_basic = NULL;
        ssize_t value = match_front(&set->values, data + at, length - at, last, &for_value);
        ssize_t basic = at < covered ? 0 : match_basic(set, data + at, length - at, last, &for_basic);
        if (value == MASK_PARTIAL || basic == MASK_PARTIAL)
            return (struct mask_match){at};
        size_t size = (size_t)MAX(value, basic);
        const struct mask_form *form = basic > value ? for_basic : for_value;
        if (form && size > 0 && at + size > covered)
            return (struct mask_match){at, size, form->replacement, form->gap};
    }
    return (struct mask_match){length};
}

struct search {
    const char *data;
    size_t length;
    const struct mask_form *form;
    struct buf matches;
};

static void try_form(void *context, size_t at)
{
    struct search *search = context;
    const struct mask_form *form = search->form;
    struct mask_match match = {at,
                               (size_t)mask_form_match(form, search->data + at, search->length - at, true),
                               form->replacement, form->gap};
    if (match.length > 0)
        buf_append(&search->matches, &match, sizeof(match));
}

static int compare_matches(const void *one, const void *other)
{
    const struct mask_match *a = one, *b = other;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : (a->length < b->length) - (a->length > b->length);
}

/* Basic credentials are left to their value's forms: their text begins with what the sandbox chose. */
struct mask_match *mask_set_find_whole(const struct mask_set *set, const char *data, size_t length,
                                       size_t *count)
{
    struct search search = {data, length};
    for (enum reading reading = 0; reading < READING_COUNT; reading++) {
        struct letters letters = letters_read(data, length, reading, set->fewest_letters, set->has_space);
        const struct entry *entry;
        TAILQ_FOREACH(entry, &set->values, link)
            for (search.form = entry->forms; search.form < entry->forms + entry->count; search.form++)
                fingerprint_find(&search.form->prints[reading], &letters, try_form, &search);
        letters_clear(&letters);
    }
    *count = search.matches.length / sizeof(struct mask_match);
    struct mask_match *matches = (void *)buf_take(&search.matches);
    qsort(matches, *count, sizeof(*matches), compare_matches);
    return matches;
}
