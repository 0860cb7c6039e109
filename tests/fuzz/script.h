/*
 * Inputs that are scripts: on each line a verb, a space and the rest. Unknown verbs are passed over. Bytes
 * changed at random seldom leave JSON whole, so libFuzzer is also given ways to change values and lines.
 */
#pragma once

#include "fuzz.h"

#include "lib/base/foreign_json.h"
#include "lib/base/text.h"

#include <ctype.h>

struct verb {
    const char *name; /* NULL ends a table */
    void (*run)(const char *rest);
};

static inline const struct verb *verb_find(const struct verb *verbs, struct bytes name)
{
    for (; verbs && verbs->name; verbs++)
        if (same_bytes(name, (struct bytes){verbs->name, strlen(verbs->name)}))
            return verbs;
    return NULL;
}

/* `more` may be NULL. */
static inline void script_run(struct bytes script, const struct verb *verbs, const struct verb *more)
{
    while (script.length > 0) {
        struct bytes line = take_until(&script, "\n"), name = take_until(&line, " ");
        const struct verb *verb = verb_find(verbs, name) ?: verb_find(more, name);
        AUTO_FREE char *rest = text_of(line);
        if (verb) {
            verb->run(rest);
            settle();
        }
    }
}

/* An object or an array, or NULL. */
static inline json_t *json_of(const char *text)
{
    return json_load_foreign(text, strlen(text));
}

/* Appends text in which \n, \r and \xHH stand for bytes. */
static inline void append_unescaped(struct buf *out, struct bytes text)
{
    while (text.length > 0) {
        uint8_t byte = take_byte(&text);
        if (byte == '\\' && text.length > 0) {
            byte = take_byte(&text);
            AUTO_FREE char *digits = byte == 'x' ? text_of(take_bytes(&text, 2)) : NULL;
            byte = digits        ? (uint8_t)strtoul(digits, NULL, 16)
                   : byte == 'n' ? '\n'
                   : byte == 'r' ? '\r'
                                 : byte;
        }
        buf_append(out, &byte, 1);
    }
}

static inline struct bytes bytes_of_text(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

/* The rest is for libFuzzer alone. */

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_max) __attribute__((weak));
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *one, size_t one_size, const uint8_t *other, size_t other_size,
                                 uint8_t *out, size_t size_max, unsigned seed);

static inline size_t pick(unsigned *seed, size_t count)
{
    return count ? (size_t)rand_r(seed) % count : 0;
}

/* Whole lines, with their ends. */
static inline struct bytes pick_lines(unsigned *seed, struct bytes script, size_t count)
{
    size_t lines = 1;
    for (size_t i = 0; i < script.length; i++)
        lines += script.data[i] == '\n';
    for (size_t skipped = pick(seed, lines); skipped > 0; skipped--)
        take_until(&script, "\n");
    const char *start = script.data;
    while (count-- > 0)
        take_until(&script, "\n");
    return (struct bytes){start, (size_t)(script.data - start)};
}

static inline void append_mutated(struct buf *out, struct bytes bytes)
{
    size_t room = bytes.length + 80;
    void *copy = memcpy(buf_reserve(out, room), bytes.data, bytes.length);
    buf_commit(out, LLVMFuzzerMutate(copy, bytes.length, room));
}

/* Where the line's JSON begins, or its end. */
static inline size_t json_start(struct bytes line)
{
    size_t at = 0;
    while (at < line.length && line.data[at] != '{' && line.data[at] != '[')
        at++;
    return at;
}

static inline json_t *json_in(struct bytes line)
{
    return json_load_foreign(line.data + json_start(line), line.length - json_start(line));
}

struct slot {
    json_t *parent, *value; /* NULL if there is no slot */
    void *member;           /* in an object */
    size_t index;           /* in an array */
};

static inline struct slot pick_slot(unsigned *seed, json_t *parent)
{
    struct slot slot = {parent, .member = json_object_iter(parent)};
    slot.index = pick(seed, json_array_size(parent) + json_object_size(parent));
    for (size_t i = 0; slot.member && i < slot.index; i++)
        slot.member = json_object_iter_next(parent, slot.member);
    slot.value = slot.member ? json_object_iter_value(slot.member) : json_array_get(parent, slot.index);
    bool has_members = json_array_size(slot.value) + json_object_size(slot.value) > 0;
    return has_members && pick(seed, 4) ? pick_slot(seed, slot.value) : slot;
}

static inline json_t *another_value(unsigned *seed, const json_t *old, struct bytes script)
{
    AUTO_JSON json_t *source = NULL;
    AUTO_BUF struct buf text = {0};
    switch (pick(seed, 3)) {
    case 0:
        source = json_of("[null, true, false, 0, -1, 1, 0.5, 1e308, 2147483648, 9223372036854775807,"
                         " -9223372036854775808, \"\", \"\\u0000\", \"\\u00e9\", [], {}, [[]], [{}]]");
        break;
    case 1:
        source = json_in(pick_lines(seed, script, 1));
        break;
    default:
        if (json_is_integer(old))
            return json_integer((json_int_t)((uint64_t)json_integer_value(old) + pick(seed, 5) - 2));
        append_mutated(&text, (struct bytes){json_string_value(old) ?: "", json_string_length(old)});
        for (size_t doublings = pick(seed, 8) ? 0 : pick(seed, 10); doublings > 0; doublings--) {
            AUTO_FREE char *half = text_of(bytes_of(&text));
            buf_append_text(&text, half);
        }
        return json_textn(buf_text(&text), text.length);
    }
    return json_deep_copy(pick_slot(seed, source).value);
}

static inline void append_with_other_json(unsigned *seed, struct buf *out, struct bytes line,
                                          struct bytes script)
{
    AUTO_JSON json_t *json = json_in(line);
    struct slot slot = pick_slot(seed, json);
    if (!slot.value) {
        append_mutated(out, line);
        return;
    }
    json_t *value = pick(seed, 5) ? another_value(seed, slot.value, script) : NULL;
    if (slot.member && value)
        json_object_iter_set_new(slot.parent, slot.member, value);
    else if (slot.member)
        json_object_del(slot.parent, json_object_iter_key(slot.member));
    else if (value)
        (pick(seed, 3) ? json_array_set_new : json_array_insert_new)(slot.parent, slot.index, value);
    else
        json_array_remove(slot.parent, slot.index);
    AUTO_FREE char *text = json_dumps(json, JSON_COMPACT);
    buf_printf(out, "%.*s%s\n", (int)json_start(line), line.data, text ?: "");
}

/* Writes the script with `new` in the place of `old`, which is a part of it. `out` may be the script. */
static inline size_t splice_script(struct bytes script, struct bytes old, struct bytes new, uint8_t *out,
                                   size_t size_max)
{
    AUTO_BUF struct buf whole = {0};
    buf_append(&whole, script.data, (size_t)(old.data - script.data));
    buf_append(&whole, new.data, new.length);
    buf_append(&whole, old.data + old.length, (size_t)(script.data + script.length - old.data) - old.length);
    memcpy(out, buf_text(&whole), MIN(whole.length, size_max));
    return MIN(whole.length, size_max);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
    struct bytes script = {(const char *)data, size}, line = pick_lines(&seed, script, 1);
    AUTO_BUF struct buf new = {0};
    switch (pick(&seed, 8)) {
    case 0:
        return LLVMFuzzerMutate(data, size, size_max);
    case 1: /* the line goes */
        break;
    case 2:
        line.length = 0;
        return splice_script(script, line, pick_lines(&seed, script, 1), data, size_max);
    case 3:
        append_mutated(&new, line);
        break;
    default:
        append_with_other_json(&seed, &new, line, script);
    }
    return splice_script(script, line, bytes_of(&new), data, size_max);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *one, size_t one_size, const uint8_t *other, size_t other_size,
                                 uint8_t *out, size_t size_max, unsigned seed)
{
    struct bytes script = {(const char *)one, one_size};
    struct bytes new = pick_lines(&seed, (struct bytes){(const char *)other, other_size}, 1 + pick(&seed, 3));
    return splice_script(script, pick_lines(&seed, script, 0), new, out, size_max);
}
