/* The guest's lines are hostile, and pass through unparsed. When a buffer is full, the guest waits. */
#include "confined/keeper/commands/operations.h"
#include "lib/base/text.h"
#include "model/protocol/guest.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    WATCHERS_MAX = 64,
    LINES_MAX = 512 << 10,
};

static struct watcher {
    char id[24];             /* empty in a free slot */
    struct channel *creator; /* until the first line, which tells that the watch has begun */
    struct channel *guest;   /* NULL once it has ended, for the reason in `end` */
    struct error end;
    struct stream *lane;
    struct buf lines;
} watchers[WATCHERS_MAX];

static void clear(struct watcher *self)
{
    channel_cancel(self->guest);
    stream_abort(self->lane);
    buf_clear(&self->lines);
    *self = (struct watcher){0};
}

static void on_lines(void *context)
{
    struct watcher *self = context;
    if (self->lines.length < LINES_MAX && stream_drain(self->lane, &self->lines, SIZE_MAX) > 0 &&
        self->creator)
        channel_reply(TAKE(self->creator), json_pack("{s:s}", "id", self->id));
}

static void on_ended(void *context, json_t *result, const struct error *err)
{
    struct watcher *self = context;
    self->guest = NULL;
    if (err)
        self->end = *err;
    else
        fail(&self->end, ERR_UNAVAILABLE, "the watch has ended");
    if (self->creator) {
        channel_fail(self->creator, &self->end);
        clear(self);
    }
}

static void on_creator_left(void *context, json_t *result, const struct error *err)
{
    clear(context);
}

static struct watcher *find(const char *id)
{
    FOR_EACH(watcher, watchers)
        if (streq(watcher->id, id))
            return watcher;
    return NULL;
}

void handle_watcher_create(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    /* From the clock, so that the id of an earlier run finds nothing. */
    static int64_t last_id;
    struct watcher *self = find("");
    if (!self) {
        channel_fail(client, FAILURE(ERR_TOO_LARGE, "the sandbox has its limit of %d watchers: remove one",
                                     WATCHERS_MAX));
        return;
    }
    last_id = (last_id ?: loop_wall_clock()) + 1;
    snprintf(self->id, sizeof(self->id), "w%" PRIx64, (uint64_t)last_id);
    self->creator = client;
    self->guest = channel_open(keeper->guest.mux, guest_request("folder_watch", json_copy(arguments)));
    self->lane = channel_lane(self->guest, LANE_MAIN);
    channel_watch(client, NULL, on_creator_left, self);
    channel_watch(self->guest, NULL, on_ended, self);
    stream_watch(self->lane, on_lines, self);
}

static struct watcher *find_or_refuse(struct channel *client, const json_t *arguments)
{
    const char *id = json_get_string(arguments, "id", "");
    struct watcher *self = *id ? find(id) : NULL;
    if (self && !self->creator)
        return self;
    channel_fail(client, FAILURE(ERR_NOT_FOUND, "there is no watcher \"%.100s\"", id));
    return NULL;
}

void handle_watcher_take(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct watcher *self = find_or_refuse(client, arguments);
    if (!self)
        return;
    const char *text = buf_text(&self->lines), *last = memrchr(text, '\n', self->lines.length);
    size_t length = last ? (size_t)(last - text) + 1 : 0;
    if (length == 0 && !self->guest) {
        channel_fail(client, &self->end);
        return;
    }
    channel_reply(client, json_pack("{s:o}", "lines", json_textn(text, length)));
    buf_consume(&self->lines, length);
    stream_wake(self->lane);
}

void handle_watcher_remove(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct watcher *self = find_or_refuse(client, arguments);
    if (!self)
        return;
    clear(self);
    channel_reply(client, NULL);
}
