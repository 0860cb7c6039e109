/* Shared by mux.c (frames), channel.c (requests and answers) and lane.c (bytes and credit). */
#pragma once

#include "lib/io/mux.h"
#include "lib/io/stream_backend.h"

#include <sys/queue.h>

enum frame_type {
    FRAME_VERSION = 1,
    FRAME_OPEN,
    FRAME_MESSAGE,
    FRAME_RESULT,
    FRAME_ERROR,
    FRAME_CANCEL,
    FRAME_CLOSE,
    FRAME_DATA,
    FRAME_CREDIT,
    FRAME_END,
    FRAME_STOP,
    FRAME_RESET,
};

/* On the wire, little-endian. */
struct frame {
    uint8_t type, lane;
    uint16_t zero;
    uint32_t channel;
    uint32_t value; /* the length of what follows; for CREDIT and VERSION, the number itself */
};

enum {
    MUX_BUCKETS = 256
};

struct mux {
    struct mux_setup setup;
    struct stream *stream; /* NULL once dead */
    LIST_HEAD(, channel) buckets[MUX_BUCKETS];
    uint32_t next_id;
    size_t peer_channels;
    size_t unread_answers; /* about how many of ours are still queued */
    size_t extra_window;   /* granted to lanes beyond their first window */
    bool lanes_waiting;    /* for the stream to drain */
    bool version_seen, dispatching, destroyed;

    struct frame frame; /* being read */
    size_t header_read;
    uint32_t payload_left;
    struct buf payload;
};

struct lane {
    struct stream stream;
    struct channel *channel;
    int index;
    size_t may_send, may_receive; /* credit, each way */
    size_t window, consumed;
    bool carried_bulk; /* its window grew to the largest */
};

struct channel {
    LIST_ENTRY(channel) link;
    struct mux *mux; /* NULL once the mux is dead, or the peer has closed the channel */
    uint32_t id;
    bool opened_here;
    bool held;                      /* not yet answered, cancelled or reported done */
    bool reporting;                 /* its done callback is running */
    bool only_lane;                 /* made by mux_dial() */
    struct lane *lanes[LANE_COUNT]; /* made on first use */
    bool claimed[LANE_COUNT];       /* handed out, or closed for want of a claim */
    struct error *failure;
    struct timer *timer;
    int64_t deadline_ms;
    channel_message_fn *message;
    channel_done_fn *done;
    void *context;
    channel_intercept_fn *intercept;
    void *intercept_context;
};

void mux_send(struct mux *mux, struct frame frame, const void *payload);
void mux_send_json(struct mux *mux, enum frame_type type, uint32_t channel, json_t *json);
/* Sends nothing if the peer would not accept it. Borrows `request`. */
int mux_send_request(struct mux *mux, uint32_t channel, json_t *request, struct error *err);
bool mux_congested(const struct mux *mux);
struct channel *mux_find(struct mux *mux, uint32_t id);

void channel_accept(struct mux *mux, uint32_t id, json_t *request);
/* MESSAGE, RESULT, ERROR, CANCEL or CLOSE. */
void channel_receive(struct channel *channel, enum frame_type type, json_t *json);
/* Cuts a channel from its mux. It and its lanes learn of that from the loop. */
void channel_orphan(struct channel *channel, const struct error *why);
/* May free the channel. */
void channel_lane_closed(struct channel *channel, int index);

/* The lane, or NULL if this side is done with it. */
struct lane *lane_get(struct channel *channel, int index);
/* Returns -1 if the peer sent more than it had credit for. */
int lane_receive_data(struct lane *lane, const char *data, size_t length);
/* CREDIT, END, STOP or RESET. */
void lane_receive(struct lane *lane, const struct frame *frame);
void lane_orphan(struct lane *lane, const struct error *why);
