#include "lib/base/record.h"

#include <string.h>

struct record_memory {
    struct record_memory *next;
    json_t *value;
    max_align_t block[];
};

struct any_record {
    struct record_memory *memory;
};

struct any_list {
    char *items;
    size_t count;
};

struct reading {
    void *owner;
    struct error *err; /* NULL once it has the first problem */
    int result;
};

static struct record_memory *add_memory(void *value, size_t size)
{
    struct record_memory *memory = xcalloc(1, sizeof(*memory) + size);
    memory->next = ((struct any_record *)value)->memory;
    return ((struct any_record *)value)->memory = memory;
}

void *record_allocate(void *value, size_t size)
{
    return add_memory(value, size)->block;
}

const char *record_copy_text(void *value, const char *text)
{
    return text ? memcpy(record_allocate(value, strlen(text) + 1), text, strlen(text)) : NULL;
}

void record_clear(void *value)
{
    for (struct record_memory *memory; (memory = ((struct any_record *)value)->memory); free(memory)) {
        ((struct any_record *)value)->memory = memory->next;
        json_decref(memory->value);
    }
}

static json_t *hold(struct reading *reading, json_t *value)
{
    return value ? add_memory(reading->owner, 0)->value = json_incref(value) : NULL;
}

static const char *read_bytes(struct reading *reading, const json_t *value)
{
    AUTO_FREE char *bytes = json_to_bytes(value);
    return record_copy_text(reading->owner, bytes);
}

static bool read_strv(struct reading *reading, const json_t *array, const char *const **out)
{
    if (!json_is_array(array))
        return false;
    const char **vector = record_allocate(reading->owner, (json_array_size(array) + 1) * sizeof(*vector));
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!(vector[i] = read_bytes(reading, json_array_get(array, i))))
            return false;
    *out = vector;
    return true;
}

static void read_fields(struct reading *reading, const struct record *record, const json_t *json, char *out);

static bool read_list(struct reading *reading, const struct record *record, const json_t *array,
                      struct any_list *list)
{
    bool are_objects = json_is_array(array);
    list->count = json_array_size(array);
    list->items = list->count ? record_allocate(reading->owner, list->count * record->size) : NULL;
    for (size_t i = 0; i < list->count; i++) {
        are_objects &= json_is_object(json_array_get(array, i));
        read_fields(reading, record, json_array_get(array, i), list->items + i * record->size);
    }
    return are_objects;
}

/* Whether `value`, which may be NULL, has the field's type. */
static bool read_field(struct reading *reading, const struct field *field, json_t *value, void *member)
{
    const char *text = NULL;
    switch (field->type) {
    case FIELD_BOOL:
        *(bool *)member = json_is_boolean(value) ? json_is_true(value) : field->otherwise;
        return json_is_boolean(value);
    case FIELD_INTEGER:
        *(int64_t *)member = json_as_integer(value, field->otherwise);
        return json_as_integer(value, 0) == json_as_integer(value, 1);
    case FIELD_NUMBER:
        *(double *)member = json_is_number(value) ? json_number_value(value) : (double)field->otherwise;
        return json_is_number(value);
    case FIELD_TEXT:
    case FIELD_BYTES:
        text =
            field->type == FIELD_TEXT ? json_string_value(hold(reading, value)) : read_bytes(reading, value);
        *(const char **)member = text ?: field->otherwise_text ?: field->required ? "" : NULL;
        return text != NULL;
    case FIELD_STRV:
        return read_strv(reading, value, member);
    case FIELD_JSON:
        if (value && field->json_types && !(field->json_types & 1U << json_typeof(value)))
            value = NULL;
        *(json_t **)member = hold(reading, value);
        return value != NULL;
    case FIELD_OBJECT:
        read_fields(reading, field->record, value, member);
        return json_is_object(value);
    case FIELD_OPTIONAL:
        if (json_is_object(value))
            read_fields(reading, field->record, value,
                        *(void **)member = record_allocate(reading->owner, field->record->size));
        return json_is_object(value);
    case FIELD_LIST:
        return read_list(reading, field->record, value, member);
    }
    return false;
}

static void read_fields(struct reading *reading, const struct record *record, const json_t *json, char *out)
{
    static const char *const kinds[] = {"true or false", "a whole number",   "a number", "a text",
                                        "a text",        "a list of texts",  "a value",  "an object",
                                        "an object",     "a list of objects"};
    for (const struct field *field = record->fields; field->name; field++) {
        const char *key = field->key ?: field->name;
        json_t *value = json_object_get(json, key);
        value = json_is_null(value) ? NULL : value;
        if (read_field(reading, field, value, out + field->offset) || (!value && !field->required))
            continue;
        reading->result = -1;
        if (reading->err)
            fail(TAKE(reading->err), ERR_INVALID_ARGUMENT, "%s must be %s", key, kinds[field->type]);
    }
}

int record_read(const struct record *record, const json_t *json, void *out, struct error *err)
{
    struct reading reading = {memset(out, 0, record->size), err};
    read_fields(&reading, record, json, out);
    return reading.result;
}

static json_t *write_list(const struct record *record, const struct any_list *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, record_write(record, list->items + i * record->size));
    return array;
}

/* NULL to leave it out. */
static json_t *write_field(const struct field *field, const void *member)
{
    bool omit = field->omit_default;
    switch (field->type) {
    case FIELD_BOOL:
        return omit && *(const bool *)member == (bool)field->otherwise ? NULL
                                                                       : json_boolean(*(const bool *)member);
    case FIELD_INTEGER:
        return omit && *(const int64_t *)member == field->otherwise ? NULL
                                                                    : json_integer(*(const int64_t *)member);
    case FIELD_NUMBER:
        return omit && *(const double *)member == (double)field->otherwise
                   ? NULL
                   : json_real(*(const double *)member);
    case FIELD_OBJECT: {
        AUTO_JSON json_t *object = record_write(field->record, member);
        return omit && json_object_size(object) == 0 ? NULL : TAKE(object);
    }
    case FIELD_LIST:
        return omit && ((const struct any_list *)member)->count == 0 ? NULL
                                                                     : write_list(field->record, member);
    default:
        break;
    }
    void *pointer = *(void *const *)member;
    return !pointer                     ? NULL
           : field->type == FIELD_TEXT  ? json_text(pointer)
           : field->type == FIELD_BYTES ? json_bytes(pointer)
           : field->type == FIELD_STRV  ? json_from_strv(pointer)
           : field->type == FIELD_JSON  ? json_incref(pointer)
                                        : record_write(field->record, pointer);
}

json_t *record_write(const struct record *record, const void *value)
{
    json_t *object = json_object();
    for (const struct field *field = record->fields; field->name; field++) {
        json_t *member = write_field(field, (const char *)value + field->offset);
        if (member)
            json_object_set_new(object, field->key ?: field->name, member);
    }
    return object;
}
