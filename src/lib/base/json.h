/* Conveniences over jansson. Every reader here accepts NULL and values of the wrong type. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* JSON does not tell 3 from 3.0, so neither does this. */
int64_t json_as_integer(const json_t *value, int64_t otherwise);

/* A member of an object, or `otherwise` if it is missing or of another type. */
const char *json_get_string(const json_t *object, const char *key, const char *otherwise);
int64_t json_get_integer(const json_t *object, const char *key, int64_t otherwise);
bool json_get_bool(const json_t *object, const char *key);
bool json_array_has(const json_t *array, const json_t *item);

/* A parsed value takes far more memory than its text, so a cap of N bytes allows N / this many values. */
enum {
    JSON_BYTES_PER_VALUE = 32
};
/* At least as many as parsing would give. */
size_t json_count_values(const char *text, size_t length);

/* A string for people to read: bytes that are not UTF-8 become U+FFFD. */
json_t *json_text(const char *text);
json_t *json_textn(const char *bytes, size_t length);

/*
 * A string that carries any bytes exactly: arguments, variables and paths need not be UTF-8. Valid text
 * stays as it is; a stray byte B travels as the private-use character U+10FE00 + B.
 */
json_t *json_bytes(const char *bytes);
/* The bytes back, to be freed. NULL unless `value` is a string with no NUL in it. */
char *json_to_bytes(const json_t *value);
/* The same for a NULL-terminated vector. NULL unless `array` is an array of such strings. */
json_t *json_from_strv(char *const *vector);
char **json_to_strv(const json_t *array);

/* {"code", "message", "hint"}. Reading accepts any JSON, and returns -1 like fail(). */
json_t *error_to_json(const struct error *err);
int error_from_json(struct error *err, const json_t *json);

/* A stored object whose "version" is at most `newest`. It is written whole or not at all. */
int json_read_file(int dir_fd, const char *path, int newest, json_t **object, struct error *err);
int json_write_file(int dir_fd, const char *name, const json_t *object, bool durable, struct error *err);
