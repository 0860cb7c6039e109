/* E2B's /files: a file's bytes out, and one file or a form of many in. */
#include "host/server/core/transfer.h"
#include "host/server/e2b/e2b.h"
#include "lib/base/text.h"
#include "lib/http/multipart.h"
#include "lib/http/url.h"

#define METADATA_HEADER "X-Metadata-"

enum {
    FILES_MAX = 50000,
    NAMES_MAX = 8 << 20, /* the answer repeats each file's path and metadata */
};

json_t *e2b_file_request(const struct e2b_call *call, const char *op, struct guest_file file)
{
    AUTO_FREE char *absolute = e2b_path(call, file.path);
    file.path = absolute;
    file.user = call->user;
    file.size = -1;
    return guest_request(op, record_write(&guest_file_record, &file));
}

const char *e2b_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

static void refuse_download(struct exchange *exchange, const struct error *err)
{
    e2b_reply_error(exchange, e2b_plain_status(err), err);
}

void e2b_download(struct e2b_call *call)
{
    AUTO_FREE char *path = url_query(exchange_request(call->exchange)->target, "path");
    transfer_download(call->exchange, TAKE(call->keeper), FILE_REQUEST(call, "file_get", .path = path),
                      "application/octet-stream", refuse_download);
    e2b_release(call);
}

/* Files are written one after another, so the last part with a given path wins. */
struct receiver {
    char *path; /* of the query, or NULL */
    json_t *metadata, *written;
    size_t names_size;
    struct upload *upload;

    struct stream *form; /* NULL unless the body is one */
    struct multipart parser;
    struct stream *part; /* leads to `upload`, until the part's end */
};

static void receiver_destroy(struct e2b_call *call)
{
    struct receiver *self = call->state;
    upload_cancel(self->upload);
    stream_abort(self->part);
    stream_abort(self->form);
    multipart_finish(&self->parser);
    json_decref(self->metadata);
    json_decref(self->written);
    free(self->path);
    free(self);
}

static void on_written(void *context, json_t *result, const struct error *err)
{
    struct e2b_call *call = context;
    struct receiver *self = call->state;
    self->upload = NULL;
    if (err)
        e2b_fail(call, err);
    else if (self->form)
        stream_wake(self->form);
    else
        e2b_reply(call, TAKE(self->written));
}

static void begin_file(struct e2b_call *call, const char *path, struct stream *content)
{
    struct receiver *self = call->state;
    json_t *metadata = json_object_size(self->metadata) > 0 ? self->metadata : NULL;
    AUTO_FREE char *absolute = e2b_path(call, path);
    json_t *request = FILE_REQUEST(call, "file_put", .path = path, .metadata = metadata);
    json_t *entry = json_pack("{s:o, s:s, s:o, s:O*}", "name", json_text(e2b_file_name(path)), "type", "file",
                              "path", json_bytes(absolute), "metadata", metadata);
    self->names_size += json_dumpb(entry, NULL, 0, JSON_COMPACT);
    json_array_append_new(self->written, entry);
    self->upload = upload_start(call->keeper, request, content, TRANSFER_STALL_MS, on_written, call);
}

static int begin_part(struct e2b_call *call, struct error *err)
{
    struct receiver *self = call->state;
    const char *path = self->path ?: self->parser.filename;
    if (!streq(self->parser.name ?: "", "file"))
        return fail(err, ERR_INVALID_ARGUMENT, "a form's fields must be named \"file\", not \"%.100s\"",
                    self->parser.name ?: "");
    if (!path || !*path)
        return fail(err, ERR_INVALID_ARGUMENT, "a file has no path: give it a filename, or the query a path");
    if (self->path && json_array_size(self->written) > 0)
        return fail(err, ERR_INVALID_ARGUMENT, "the query has one path, but the form has several files");
    if (json_array_size(self->written) == FILES_MAX || self->names_size > NAMES_MAX)
        return fail(err, ERR_TOO_LARGE, "a form may have %d files, and %d bytes of their paths and metadata",
                    FILES_MAX, NAMES_MAX);
    struct stream *content;
    stream_pair(&self->part, &content);
    begin_file(call, path, content);
    return 0;
}

/* Returns 1 if there was more to give the parser. */
static int feed(struct receiver *self, struct error *err)
{
    const char *data;
    size_t length = stream_peek(self->form, &data);
    if (stream_ended(self->form))
        return fail(err, ERR_INVALID_ARGUMENT, "the form is damaged, or was cut short");
    multipart_feed(&self->parser, data, length);
    stream_consume(self->form, length);
    return length > 0;
}

static void read_form(void *context)
{
    struct e2b_call *call = context;
    struct receiver *self = call->state;
    struct error err;
    int more = 1;
    while (more > 0 && (self->part ? stream_room(self->part) > 0 : !self->upload)) {
        switch (multipart_next(&self->parser, &err)) {
        case MULTIPART_MORE:
            more = feed(self, &err);
            break;
        case MULTIPART_PART:
            more = begin_part(call, &err) ?: 1;
            if (self->part)
                stream_watch(self->part, read_form, call);
            break;
        case MULTIPART_DATA:
            stream_write(self->part, self->parser.data, self->parser.length);
            break;
        case MULTIPART_PART_END:
            stream_close(TAKE(self->part));
            break;
        case MULTIPART_END:
            if (json_array_size(self->written) > 0) {
                e2b_reply(call, TAKE(self->written));
                return;
            }
            more = fail(&err, ERR_INVALID_ARGUMENT, "the form has no field named \"file\"");
            break;
        case MULTIPART_ERROR:
            more = -1;
        }
    }
    if (more < 0)
        e2b_fail(call, &err);
}

static json_t *read_metadata(const struct http_head *request)
{
    json_t *metadata = json_object();
    for (size_t i = 0; i < request->header_count; i++) {
        const struct http_header *header = &request->headers[i];
        if (strncasecmp(header->name, METADATA_HEADER, strlen(METADATA_HEADER)) != 0)
            continue;
        AUTO_FREE char *key = text_lower(xstrdup(header->name + strlen(METADATA_HEADER)));
        if (*key && !json_object_get(metadata, key))
            json_object_set_new(metadata, key, json_text(header->value));
    }
    return metadata;
}

static int begin_receiving(struct e2b_call *call, const struct http_head *request, struct error *err)
{
    static const char form_type[] = "multipart/form-data";
    struct receiver *self = call->state;
    const char *type = http_get(request, "Content-Type") ?: "";
    bool is_form = strncasecmp(type, form_type, strlen(form_type)) == 0;
    bool is_gzip = http_has_token(request, "Content-Encoding", "gzip");
    if (!is_form && !self->path)
        return fail(err, ERR_INVALID_ARGUMENT, "the query needs a path, unless the body is a multipart form");
    if (is_form && multipart_init(&self->parser, type, err) < 0)
        return -1;
    struct stream *body = exchange_body(call->exchange);
    if (is_gzip)
        body = gunzip_stream(body);
    if (is_form)
        stream_watch(self->form = body, read_form, call);
    else
        begin_file(call, self->path, body);
    return 0;
}

void e2b_upload(struct e2b_call *call)
{
    const struct http_head *request = exchange_request(call->exchange);
    struct receiver *self = NEW(struct receiver);
    *self = (struct receiver){url_query(request->target, "path"), read_metadata(request), json_array()};
    call->state = self;
    call->cleanup = receiver_destroy;
    struct error err;
    if (begin_receiving(call, request, &err) < 0)
        e2b_fail(call, &err);
}
