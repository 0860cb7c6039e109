#include "lib/http/multipart.h"

#include "lib/base/text.h"

enum {
    BOUNDARY_MAX = 70
};

enum state {
    PREAMBLE,
    AFTER_DELIMITER,
    HEAD,
    BODY,
    EPILOGUE,
};

/* Browsers write a quote or a line break as a percent escape, and leave a lone backslash as it is. */
static const char *read_quoted(const char *at, struct buf *value)
{
    static const struct {
        const char *written, *meant;
    } escapes[] = {{"\\\\", "\\"}, {"\\\"", "\""}, {"%22", "\""}, {"%0A", "\n"}, {"%0D", "\r"}};
    while (*at && *at != '"') {
        const char *meant = at, *next = at + 1;
        FOR_EACH(escape, escapes)
            if (after_prefix(at, escape->written)) {
                meant = escape->meant;
                next = at + strlen(escape->written);
            }
        buf_append(value, meant, 1);
        at = next;
    }
    return at;
}

/* Of a header's value such as `form-data; name="file"`. To be freed; or NULL. */
static char *find_parameter(const char *header, const char *name)
{
    for (const char *at = header; (at = strchr(at, ';'));) {
        at += 1 + strspn(at + 1, " \t");
        size_t length = strcspn(at, "=;");
        bool is_wanted = length == strlen(name) && strncasecmp(at, name, length) == 0;
        at += length;
        if (*at != '=')
            continue;
        AUTO_BUF struct buf value = {0};
        if (*++at == '"')
            at = read_quoted(at + 1, &value);
        else
            buf_append(&value, at, strcspn(at, "; \t"));
        if (is_wanted)
            return xstrdup(buf_text(&value));
    }
    return NULL;
}

int multipart_init(struct multipart *self, const char *content_type, struct error *err)
{
    *self = (struct multipart){.state = PREAMBLE};
    AUTO_FREE char *boundary = find_parameter(content_type, "boundary");
    if (!boundary || !*boundary || strlen(boundary) > BOUNDARY_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "Content-Type needs a boundary of 1 to %d characters",
                    BOUNDARY_MAX);
    self->delimiter = xasprintf("\r\n--%s", boundary);
    buf_append_text(&self->input, "\r\n"); /* which the first delimiter may lack */
    return 0;
}

void multipart_finish(struct multipart *self)
{
    free(self->name);
    free(self->filename);
    free(self->delimiter);
    buf_clear(&self->input);
}

void multipart_feed(struct multipart *self, const char *data, size_t length)
{
    buf_append(&self->input, data, length);
}

/* Holds back what may be the start of a delimiter. */
static enum multipart_event read_data(struct multipart *self)
{
    size_t size = strlen(self->delimiter), available = self->input.length;
    self->data = buf_text(&self->input);
    const char *found = memmem(self->data, available, self->delimiter, size);
    self->used = self->length = found              ? (size_t)(found - self->data)
                                : available < size ? 0
                                                   : available - size + 1;
    if (self->length > 0)
        return MULTIPART_DATA;
    if (!found)
        return MULTIPART_MORE;
    self->used = size;
    self->state = AFTER_DELIMITER;
    return MULTIPART_PART_END;
}

static enum multipart_event refuse(struct error *err, const char *why)
{
    fail(err, ERR_INVALID_ARGUMENT, "the multipart body is malformed: %s", why);
    return MULTIPART_ERROR;
}

/* The input begins with the rest of the delimiter's line. */
static enum multipart_event read_head(struct multipart *self, struct error *err)
{
    static const char field[] = "\r\ncontent-disposition:";
    const char *text = buf_text(&self->input);
    const char *end = memmem(text + self->searched, self->input.length - self->searched, "\r\n\r\n", 4);
    size_t length = end ? (size_t)(end - text) + 4 : self->input.length;
    if (length > MULTIPART_HEAD_MAX)
        return refuse(err, "a part's head is too long");
    self->searched = end || length < 3 ? 0 : length - 3;
    if (!end)
        return MULTIPART_MORE;
    AUTO_FREE char *head = xstrndup(text, length);
    if (strlen(head) < length || !after_prefix(head + strspn(head, " \t"), "\r\n"))
        return refuse(err, "a part's head is not headers");
    const char *line = strcasestr(head, field);
    line = line ? line + strlen(field) : "";
    AUTO_FREE char *disposition = xstrndup(line, strcspn(line, "\r\n"));
    free(self->name);
    free(self->filename);
    self->name = find_parameter(disposition, "name");
    self->filename = find_parameter(disposition, "filename");
    self->used = length;
    self->state = BODY;
    return MULTIPART_PART;
}

static void drop_used(struct multipart *self)
{
    buf_consume(&self->input, self->used);
    self->used = 0;
}

enum multipart_event multipart_next(struct multipart *self, struct error *err)
{
    for (drop_used(self); self->state == PREAMBLE; drop_used(self))
        if (read_data(self) == MULTIPART_MORE)
            return MULTIPART_MORE;
    if (self->state == AFTER_DELIMITER && self->input.length >= 2)
        self->state = after_prefix(self->input.data, "--") ? EPILOGUE : HEAD;
    switch (self->state) {
    case HEAD:
        return read_head(self, err);
    case BODY:
        return read_data(self);
    case EPILOGUE:
        return MULTIPART_END;
    default:
        return MULTIPART_MORE;
    }
}
