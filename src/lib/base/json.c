#include "lib/base/json.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

enum {
    STRAY_BYTES = 0x10fe00,
    STORED_FILE_MAX = 16 << 20
};

const char *json_get_string(const json_t *object, const char *key, const char *otherwise)
{
    return json_string_value(json_object_get(object, key)) ?: otherwise;
}

int64_t json_as_integer(const json_t *value, int64_t otherwise)
{
    double real = json_real_value(value);
    if (json_is_real(value) && real >= -0x1p53 && real <= 0x1p53 && real == (double)(int64_t)real)
        return (int64_t)real;
    return json_is_integer(value) ? json_integer_value(value) : otherwise;
}

int64_t json_get_integer(const json_t *object, const char *key, int64_t otherwise)
{
    return json_as_integer(json_object_get(object, key), otherwise);
}

bool json_get_bool(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static bool stands_for_byte(uint32_t character)
{
    return character >= STRAY_BYTES + 0x80 && character <= STRAY_BYTES + 0xff;
}

static json_t *encode(const char *bytes, size_t length, bool exact)
{
    AUTO_BUF struct buf out = {0};
    size_t copied = 0;
    for (size_t at = 0; at < length;) {
        uint32_t character;
        size_t size = utf8_decode(bytes + at, length - at, &character);
        if (size > 0 && !(exact && stands_for_byte(character))) {
            at += size;
            continue;
        }
        buf_append(&out, bytes + copied, at - copied);
        utf8_append(&out, exact ? STRAY_BYTES + (unsigned char)bytes[at] : 0xfffd);
        copied = ++at;
    }
    if (copied == 0)
        return json_stringn_nocheck(length ? bytes : "", length);
    buf_append(&out, bytes + copied, length - copied);
    return json_stringn_nocheck(out.data, out.length);
}

json_t *json_textn(const char *bytes, size_t length)
{
    return encode(bytes, length, false);
}

bool json_array_has(const json_t *array, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), item))
            return true;
    return false;
}

size_t json_count_values(const char *text, size_t length)
{
    size_t count = 1;
    bool in_string = false;
    for (size_t i = 0; i < length; i++) {
        char byte = text[i];
        if (byte == '"')
            in_string = !in_string;
        else if (in_string)
            i += byte == '\\';
        else
            count += byte == ',' || byte == '[' || byte == '{';
    }
    return count;
}

json_t *json_text(const char *text)
{
    return encode(text, strlen(text), false);
}

json_t *json_bytes(const char *bytes)
{
    return encode(bytes, strlen(bytes), true);
}

char *json_to_bytes(const json_t *value)
{
    const char *text = json_string_value(value);
    if (!text || strlen(text) != json_string_length(value))
        return NULL;
    size_t length = json_string_length(value);
    char *bytes = xmalloc(length + 1), *out = bytes;
    for (size_t at = 0; at < length;) {
        uint32_t character;
        size_t size = utf8_decode(text + at, length - at, &character);
        if (size > 0 && stands_for_byte(character)) {
            *out++ = (char)(character - STRAY_BYTES);
            at += size;
        } else {
            *out++ = text[at++];
        }
    }
    *out = '\0';
    return bytes;
}

json_t *json_from_strv(char *const *vector)
{
    json_t *array = json_array();
    for (; *vector; vector++)
        json_array_append_new(array, json_bytes(*vector));
    return array;
}

char **json_to_strv(const json_t *array)
{
    if (!json_is_array(array))
        return NULL;
    AUTO_STRV char **vector = xcalloc(json_array_size(array) + 1, sizeof(char *));
    for (size_t i = 0; i < json_array_size(array); i++) {
        vector[i] = json_to_bytes(json_array_get(array, i));
        if (!vector[i])
            return NULL;
    }
    return TAKE(vector);
}

json_t *error_to_json(const struct error *err)
{
    return json_pack("{s:s, s:o, s:o}", "code", error_code_name(err->code), "message",
                     json_text(err->message), "hint", json_text(err->hint));
}

int error_from_json(struct error *err, const json_t *json)
{
    fail(err, error_code_named(json_get_string(json, "code", "")), "%s",
         json_get_string(json, "message", "an error with no message"));
    return error_hint(err, "%s", json_get_string(json, "hint", ""));
}

int json_read_file(int dir_fd, const char *path, int newest, json_t **object, struct error *err)
{
    AUTO_BUF struct buf contents = {0};
    if (file_read(dir_fd, path, STORED_FILE_MAX, &contents, err) < 0)
        return -1;
    const char *text = skip_bom(buf_text(&contents));
    json_error_t problem;
    AUTO_JSON json_t *json = json_loads(text, 0, &problem);
    if (!json)
        return fail(err, ERR_INTERNAL, "%s is damaged at line %d: %s", path, problem.line, problem.text);
    int64_t version = json_get_integer(json, "version", 0);
    if (version < 1)
        return fail(err, ERR_INTERNAL, "%s is damaged: it has no version", path);
    if (version > newest) {
        fail(err, ERR_UNAVAILABLE, "%s was written by a newer Hutch (format %lld)", path, (long long)version);
        return error_hint(err, "upgrade Hutch");
    }
    *object = TAKE(json);
    return 0;
}

int json_write_file(int dir_fd, const char *name, const json_t *object, bool durable, struct error *err)
{
    AUTO_FREE char *text = json_dumps(object, JSON_INDENT(2));
    AUTO_FREE char *line = xasprintf("%s\n", text);
    return file_replace(dir_fd, name, line, strlen(line), durable, err);
}
