/* E2B's filesystem.Filesystem. Entries and events come from the sandbox, so they are rebuilt. */
#include "host/server/e2b/e2b.h"
#include "host/server/e2b/e2b_shapes.h"
#include "lib/base/text.h"

#include <sys/stat.h>

enum {
    QUICK_MS = 60000,
    TREE_MS = 600000,          /* for what may touch a whole tree */
    LINE_SIZE_MAX = 256 << 10, /* of one entry or event */
    LISTING_MAX = 16 << 20,
};

static const struct file_type {
    unsigned format;
    const char *name;
    char letter;
} file_types[] = {
    {S_IFREG, "FILE_TYPE_FILE", '-'},
    {S_IFDIR, "FILE_TYPE_DIRECTORY", 'd'},
    {S_IFLNK, "FILE_TYPE_SYMLINK", 'L'},
};

static const struct {
    const char *ours, *theirs;
} event_types[] = {
    {"create", "EVENT_TYPE_CREATE"}, {"write", "EVENT_TYPE_WRITE"}, {"remove", "EVENT_TYPE_REMOVE"},
    {"rename", "EVENT_TYPE_RENAME"}, {"chmod", "EVENT_TYPE_CHMOD"},
};

static const char *account(const char *name)
{
    return streq(name, "agent") ? "user" : name;
}

static json_t *strings_of(json_t *object)
{
    json_t *strings = json_is_object(object) ? json_object() : NULL, *value;
    const char *key;
    json_object_foreach(object, key, value)
        if (json_is_string(value))
            json_object_set(strings, key, value);
    return strings;
}

static json_t *entry_info(const struct guest_entry *entry)
{
    unsigned mode = (unsigned)entry->mode;
    struct file_type type = {.name = "FILE_TYPE_UNSPECIFIED", .letter = '?'};
    FOR_EACH(known, file_types)
        if (known->format == (mode & S_IFMT))
            type = *known;
    char permissions[] = "Lrwxrwxrwx";
    if (!entry->target) {
        permissions[0] = type.letter;
        for (unsigned bit = 0; bit < 9; bit++)
            if (!(mode & (S_IRUSR >> bit)))
                permissions[1 + bit] = '-';
    }
    return json_pack("{s:o, s:s, s:o, s:o, s:i, s:s, s:s, s:s, s:o*, s:o*, s:o*}", "name",
                     json_bytes(e2b_file_name(entry->path)), "type", type.name, "path",
                     json_bytes(entry->path), "size", json_sprintf("%lld", (long long)entry->size), "mode",
                     (int)(mode & ACCESSPERMS), "permissions", permissions, "owner", account(entry->owner),
                     "group", account(entry->group), "modifiedTime", e2b_timestamp(entry->modified),
                     "symlinkTarget", entry->target ? json_bytes(entry->target) : NULL, "metadata",
                     strings_of(entry->metadata));
}

/* NULL for a line that is no change. */
static json_t *filesystem_event(const json_t *line)
{
    RECORD_FROM(guest_change, change, line);
    FOR_EACH(type, event_types)
        if (streq(type->ours, change.type))
            return json_pack("{s:o, s:s, s:o*}", "name", json_bytes(change.name ?: ""), "type", type->theirs,
                             "entry", change.entry ? entry_info(change.entry) : NULL);
    return NULL;
}

/* Where an empty path does not mean the home. */
static bool has_path(struct e2b_call *call, const char *path, const char *complaint)
{
    if (!path || !*path)
        e2b_reject(call, complaint);
    return path && *path;
}

static void reply_entry(struct e2b_call *call, json_t *result)
{
    RECORD_FROM(guest_entry, entry, result);
    e2b_reply(call, json_pack("{s:o}", "entry", entry_info(&entry)));
}

void e2b_describe_entry(struct e2b_call *call)
{
    RECORD_FROM(e2b_entry, entry, call->request);
    e2b_ask(call, FILE_REQUEST(call, call->method->op, .path = entry.path), QUICK_MS, reply_entry);
}

void e2b_move(struct e2b_call *call)
{
    RECORD_FROM(e2b_move, move, call->request);
    AUTO_FREE char *to = e2b_path(call, move.destination);
    if (has_path(call, move.destination, "destination: expected a path") &&
        has_path(call, move.source, "source: expected a path"))
        e2b_ask(call, FILE_REQUEST(call, "file_rename", .path = move.source, .to = to), TREE_MS, reply_entry);
}

void e2b_remove(struct e2b_call *call)
{
    RECORD_FROM(e2b_entry, entry, call->request);
    if (has_path(call, entry.path, "path: expected a path"))
        e2b_ask(call, FILE_REQUEST(call, "file_remove", .path = entry.path), TREE_MS, NULL);
}

/* A request whose lane has lines of JSON: a stream's events, or the entries of a listing. */
struct lines {
    struct stream *lane;
    struct buf line, listing;
    struct timer *deadline;
};

static void lines_destroy(struct e2b_call *call)
{
    struct lines *self = call->state;
    channel_cancel(TAKE(call->channel));
    stream_abort(self->lane);
    timer_destroy(self->deadline);
    buf_clear(&self->line);
    buf_clear(&self->listing);
    free(self);
}

/* A listing is kept as text, which takes a fraction of the memory. */
static int take_entry(struct e2b_call *call, json_t *line, struct error *err)
{
    struct lines *self = call->state;
    RECORD_FROM(guest_entry, entry, line);
    AUTO_JSON json_t *info = json_is_object(line) ? entry_info(&entry) : NULL;
    AUTO_FREE char *text = json_dumps(info, JSON_COMPACT);
    if (text)
        buf_printf(&self->listing, "%s%s", self->listing.length > 0 ? "," : "", text);
    if (self->listing.length <= LISTING_MAX)
        return 0;
    fail(err, ERR_INVALID_ARGUMENT, "the listing is over %d MiB", LISTING_MAX >> 20);
    return error_hint(err, "list with less depth, or run `find`");
}

static int take_event(struct e2b_call *call, json_t *line, struct error *err)
{
    if (!call->out)
        e2b_send(call, json_pack("{s:{}}", "start"));
    json_t *event = filesystem_event(line);
    if (event)
        e2b_send(call, json_pack("{s:o}", "filesystem", event));
    return 0;
}

static int read_line(struct e2b_call *call, const char *data, size_t length, struct error *err)
{
    struct lines *self = call->state;
    const char *end = memchr(data, '\n', length);
    length = end ? (size_t)(end - data) + 1 : length;
    if (self->line.length + length > LINE_SIZE_MAX)
        return fail(err, ERR_TOO_LARGE, "a file's description is over %d bytes", LINE_SIZE_MAX);
    buf_append(&self->line, data, length);
    stream_consume(self->lane, length);
    if (!end)
        return 0;
    AUTO_JSON json_t *line = json_loadb(self->line.data, self->line.length, JSON_ALLOW_NUL, NULL);
    buf_clear(&self->line);
    return (call->method->kind == E2B_STREAM ? take_event : take_entry)(call, line, err);
}

static void read_lines(void *context)
{
    struct e2b_call *call = context;
    struct lines *self = call->state;
    const char *data;
    struct error err;
    for (size_t length;
         (!call->out || stream_room(call->out) > 0) && (length = stream_peek(self->lane, &data));)
        if (read_line(call, data, length, &err) < 0) {
            e2b_fail(call, &err);
            return;
        }
    if (call->channel || !stream_ended(self->lane))
        return;
    if (stream_error(self->lane)) {
        err = *stream_error(self->lane);
        e2b_fail(call, &err);
    } else if (call->method->kind == E2B_UNARY) {
        AUTO_FREE char *text = xasprintf("{\"entries\":[%s]}", buf_text(&self->listing));
        reply_bytes(call->exchange, 200, "application/json", text, strlen(text));
        e2b_release(call);
    } else {
        e2b_reply(call, NULL);
    }
}

static void on_lines_answered(void *context, json_t *result, const struct error *err)
{
    struct e2b_call *call = context;
    call->channel = NULL;
    if (err)
        e2b_fail(call, err);
    else
        read_lines(call);
}

static void on_deadline(void *call)
{
    e2b_fail(call, FAILURE(ERR_TIMEOUT, "the call's time is up"));
}

/* With 0 `milliseconds`, for as long as the client stays. */
static void ask_for_lines(struct e2b_call *call, json_t *request, int64_t milliseconds)
{
    struct lines *self = call->state = NEW(struct lines);
    call->cleanup = lines_destroy;
    call->writable = read_lines;
    call->channel = channel_open(call->keeper, request);
    channel_watch(call->channel, NULL, on_lines_answered, call);
    self->lane = channel_lane(call->channel, LANE_MAIN);
    stream_watch(self->lane, read_lines, call);
    self->deadline = timer_new(on_deadline, call);
    if (milliseconds > 0)
        timer_start(self->deadline, milliseconds);
}

void e2b_list_dir(struct e2b_call *call)
{
    RECORD_FROM(e2b_folder, folder, call->request);
    json_t *request = FILE_REQUEST(call, "folder_walk", .path = folder.path, .depth = folder.depth);
    ask_for_lines(call, request, TREE_MS);
}

static json_t *watch_request(struct e2b_call *call, const char *op)
{
    RECORD_FROM(e2b_watch, watch, call->request);
    return FILE_REQUEST(call, op, .path = watch.path, .recursive = watch.recursive,
                        .entries = watch.includeEntry);
}

void e2b_watch_dir(struct e2b_call *call)
{
    ask_for_lines(call, watch_request(call, "folder_watch"), call->timeout_ms);
}

static void reply_watcher(struct e2b_call *call, json_t *result)
{
    e2b_reply(call, json_pack("{s:s}", "watcherId", json_get_string(result, "id", "")));
}

void e2b_create_watcher(struct e2b_call *call)
{
    e2b_ask(call, watch_request(call, "watcher_create"), QUICK_MS, reply_watcher);
}

static void reply_events(struct e2b_call *call, json_t *result)
{
    json_t *events = json_array();
    for (const char *at = json_get_string(result, "lines", ""), *end; (end = strchr(at, '\n'));
         at = end + 1) {
        AUTO_JSON json_t *line = json_loadb(at, (size_t)(end - at), JSON_ALLOW_NUL, NULL);
        json_array_append_new(events, filesystem_event(line));
    }
    e2b_reply(call, json_pack("{s:o}", "events", events));
}

void e2b_use_watcher(struct e2b_call *call)
{
    RECORD_FROM(e2b_watcher, watcher, call->request);
    e2b_ask(call, json_pack("{s:s, s:s}", "op", call->method->op, "id", watcher.watcherId), QUICK_MS,
            streq(call->method->op, "watcher_take") ? reply_events : NULL);
}
