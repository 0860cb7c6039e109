/*
 * Records: structs that travel or are stored as JSON objects. Parse once, at the edge, and pass the struct.
 *
 *   RECORD(mount, (BYTES, source, .required = true), (BOOL, writable));
 *   RECORD(box, (INTEGER, port, .key = "Port", .otherwise = 80), (LIST(mount), mounts));
 *
 * declares `struct box` with those members, and `box_record`, which describes it:
 *
 *   AUTO_RECORD struct box box = {0};
 *   if (record_read(&box_record, json, &box, err) < 0) ...
 *   FOR_EACH_ITEM(mount, box.mounts) ...
 *   json_t *json = RECORD_JSON(mount, .source = path, .writable = true);
 *
 *   Type           Member                    When absent or null    Left out of the JSON
 *   BOOL           bool                      .otherwise             if that and .omit_default
 *   INTEGER        int64_t                   .otherwise             likewise
 *   NUMBER         double                    .otherwise             likewise
 *   TEXT           const char *              .otherwise_text        if NULL
 *   BYTES          the same, as json_bytes() carries it
 *   STRV           const char *const *, of BYTES, ending in NULL    if NULL
 *   JSON           json_t *, as it is        NULL                   if NULL
 *   OBJECT(name)   struct name               its defaults           if empty and .omit_default
 *   OPTIONAL(name) struct name *             NULL                   if NULL
 *   LIST(name)     {struct name *items; size_t count}               if empty and .omit_default
 */
#pragma once

#include "lib/base/json.h"

enum field_type {
    FIELD_BOOL,
    FIELD_INTEGER,
    FIELD_NUMBER,
    FIELD_TEXT,
    FIELD_BYTES,
    FIELD_STRV,
    FIELD_JSON,
    FIELD_OBJECT,
    FIELD_OPTIONAL,
    FIELD_LIST,
};

struct field {
    const char *name, *key; /* the key in JSON, where it is not the member's name */
    size_t offset;
    enum field_type type;
    const struct record *record; /* of an OBJECT, an OPTIONAL or a LIST's items */
    bool required, omit_default;
    unsigned json_types; /* that a JSON member may have, such as 1 << JSON_OBJECT; 0 for any */
    int64_t otherwise;
    const char *otherwise_text;
};

struct record {
    size_t size;
    const struct field *fields; /* a NULL name ends them */
};

/*
 * Fills all of `out`, which then owns what it points to until record_clear(), and does not need `json`. Keys
 * that the record lacks are passed over. It fails, naming the first, if a member has the wrong type or a
 * required one is missing. Those then have their defaults, and a required text is "". So a caller that would
 * go on with the defaults passes NULL for `err`.
 */
int record_read(const struct record *record, const json_t *json, void *out, struct error *err);
json_t *record_write(const struct record *record, const void *value);
/* For any record that was zeroed or read. */
void record_clear(void *value);
/* Zeroed memory, and a copy of a text, that last until record_clear(value). */
void *record_allocate(void *value, size_t size);
const char *record_copy_text(void *value, const char *text);

#define AUTO_RECORD __attribute__((cleanup(record_clear)))
/* Declares `variable`, for valid arguments, or where defaults will do for what is wrong. */
#define RECORD_FROM(name, variable, json) \
    AUTO_RECORD struct name variable;     \
    record_read(&name##_record, json, &variable, NULL) /* NOLINT(bugprone-macro-parentheses) */
#define RECORD_JSON(name, ...) record_write(&name##_record, &(struct name){__VA_ARGS__})
#define FOR_EACH_ITEM(item, list) \
    for (__typeof__(*(list).items) *item = (list).items; item && item < (list).items + (list).count; item++)

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define RECORD(name, ...) \
    struct name { struct record_memory *owned_; RECORD_EACH(RECORD_MEMBER, name, __VA_ARGS__) }; \
    RECORD_DESCRIPTION(name, RECORD_EACH(RECORD_FIELD, name, __VA_ARGS__))
/* Weak, so that a program has one copy to relocate as it starts. So no two records may share a name. */
#define RECORD_DESCRIPTION(name, ...) \
    __attribute__((weak)) const struct field name##_fields[] = {__VA_ARGS__ {0}}; \
    __attribute__((weak)) const struct record name##_record = {sizeof(struct name), name##_fields}
#define RECORD_MEMBER(owner, kind, member, ...) RECORD_TYPE_##kind member;
#define RECORD_FIELD(owner, kind, member, ...) \
    {#member, .offset = offsetof(struct owner, member), RECORD_KIND_##kind, __VA_ARGS__},

#define RECORD_TYPE_BOOL bool
#define RECORD_TYPE_INTEGER int64_t
#define RECORD_TYPE_NUMBER double
#define RECORD_TYPE_TEXT const char *
#define RECORD_TYPE_BYTES const char *
#define RECORD_TYPE_STRV const char *const *
#define RECORD_TYPE_JSON json_t *
#define RECORD_TYPE_OBJECT(name) struct name
#define RECORD_TYPE_OPTIONAL(name) struct name *
#define RECORD_TYPE_LIST(name) struct { struct name *items; size_t count; }
#define RECORD_KIND_BOOL .type = FIELD_BOOL
#define RECORD_KIND_INTEGER .type = FIELD_INTEGER
#define RECORD_KIND_NUMBER .type = FIELD_NUMBER
#define RECORD_KIND_TEXT .type = FIELD_TEXT
#define RECORD_KIND_BYTES .type = FIELD_BYTES
#define RECORD_KIND_STRV .type = FIELD_STRV
#define RECORD_KIND_JSON .type = FIELD_JSON
#define RECORD_KIND_OBJECT(name) .type = FIELD_OBJECT, .record = &name##_record
#define RECORD_KIND_OPTIONAL(name) .type = FIELD_OPTIONAL, .record = &name##_record
#define RECORD_KIND_LIST(name) .type = FIELD_LIST, .record = &name##_record

/* macro(owner, a, b...) for each (a, b...). A macro cannot call itself, so each rescan takes one, up to 40. */
#define RECORD_EACH(macro, owner, ...) RECORD_RESCAN(RECORD_STEP(macro, owner, __VA_ARGS__))
#define RECORD_STEP(macro, owner, first, ...) \
    RECORD_CALL(macro, owner, RECORD_OPEN first) __VA_OPT__(RECORD_NEXT RECORD_LATER (macro, owner, __VA_ARGS__))
#define RECORD_CALL(macro, ...) macro(__VA_ARGS__)
#define RECORD_OPEN(...) __VA_ARGS__
#define RECORD_NEXT() RECORD_STEP
#define RECORD_LATER ()
#define RECORD_RESCAN(...) RECORD_RESCAN_16(RECORD_RESCAN_16(__VA_ARGS__))
#define RECORD_RESCAN_16(...) RECORD_RESCAN_4(RECORD_RESCAN_4(RECORD_RESCAN_4(RECORD_RESCAN_4(__VA_ARGS__))))
#define RECORD_RESCAN_4(...) RECORD_RESCAN_1(RECORD_RESCAN_1(RECORD_RESCAN_1(RECORD_RESCAN_1(__VA_ARGS__))))
#define RECORD_RESCAN_1(...) __VA_ARGS__
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on
