/*
 * The display is dialled only once a client has finished its handshake with us, so it never sees an aborted
 * one. Its bytes then pass as they are, and no faster than the client takes them.
 */
#include "confined/gateway/vnc/viewers.h"

#include "confined/gateway/vnc/rfb_filter.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "model/protocol/guest.h"
#include "model/protocol/inside.h"

enum {
    QUEUED_MAX = 256 << 10,
    FRAME_MAX = 2 * RFB_CLIPBOARD_MAX,
    STALLED_TICKS_MAX = 4,
};

struct seat {
    LIST_ENTRY(seat) link;
    struct viewers *viewers;
    struct person person;
    struct websocket *page; /* either this, */
    struct stream *vnc;     /* or this */
    struct rfb_handshake handshake;
    /* From the end of the client's handshake. */
    struct stream *display;
    struct rfb_filter *filter;
    size_t greeting_seen;

    struct timer *tick;
    int stalled_ticks;
};

static void send_to_client(struct seat *seat, const char *data, size_t length)
{
    if (seat->vnc)
        stream_write(seat->vnc, data, length);
    else if (length > 0)
        websocket_send(seat->page, WEBSOCKET_BINARY, data, length);
}

static bool client_has_room(const struct seat *seat)
{
    return seat->page ? websocket_queued(seat->page) < QUEUED_MAX : stream_room(seat->vnc) > 0;
}

static bool display_has_room(const struct seat *seat)
{
    return !seat->display || stream_room(seat->display) > 0;
}

static void set_driving(struct seat *seat, bool driving)
{
    if (!seat->filter)
        return;
    AUTO_BUF struct buf releases = {0};
    rfb_filter_set_control(seat->filter, driving, &releases);
    stream_write(seat->display, releases.data, releases.length);
}

static void leave(struct seat *seat)
{
    set_driving(seat, false);
    LIST_REMOVE(seat, link);
    stream_close(seat->display);
    stream_close(seat->vnc);
    websocket_destroy(seat->page);
    rfb_filter_destroy(seat->filter);
    timer_destroy(seat->tick);
    free(seat);
}

static loop_fn on_change;

static void dial_display(struct seat *seat)
{
    struct viewers *viewers = seat->viewers;
    AUTO_BUF struct buf greeting = {0};
    rfb_greet_display(&greeting);
    seat->filter = rfb_filter_create(seat->person.kind == PERSON_WATCHER, &greeting);
    seat->display =
        mux_dial(viewers->guest->mux, GUEST_REQUEST(dial, .user = SERVICE_USER, .path = viewers->socket));
    stream_watch(seat->display, on_change, seat);
    stream_write(seat->display, greeting.data, greeting.length);
    set_driving(seat, viewers_lets_drive(viewers, &seat->person));
}

/* Returns -1 if the client must go. */
static int hear_client(struct seat *seat, const char *data, size_t length)
{
    AUTO_BUF struct buf out = {0};
    size_t taken = 0;
    if (!seat->display) {
        taken = rfb_handshake_feed(&seat->handshake, data, length, &out);
        send_to_client(seat, out.data, out.length);
        buf_clear(&out);
        if (seat->handshake.step != RFB_DONE)
            return seat->handshake.step == RFB_FAILED ? -1 : 0;
        dial_display(seat);
    }
    struct error err;
    int result = rfb_filter_feed(seat->filter, data + taken, length - taken, &out, &err);
    stream_write(seat->display, out.data, out.length);
    if (result < 0)
        log_line("closed a viewer: %s", err.message);
    return result;
}

static int hear_vnc_client(struct seat *seat)
{
    const char *data;
    size_t length = stream_peek(seat->vnc, &data);
    if (length > 0 && display_has_room(seat)) {
        if (hear_client(seat, data, length) < 0)
            return -1;
        stream_consume(seat->vnc, length);
    }
    return stream_ended(seat->vnc) || stream_gone(seat->vnc) ? -1 : 0;
}

static int hear_display(struct seat *seat)
{
    const char *data;
    size_t length = stream_peek(seat->display, &data);
    if (length > 0 && client_has_room(seat)) {
        int taken = rfb_check_display(&seat->greeting_seen, data, length);
        if (taken < 0) {
            log_line("closed a viewer: the display's RFB handshake is not Xvnc's");
            return -1;
        }
        send_to_client(seat, data + taken, length - (size_t)taken);
        stream_consume(seat->display, length);
    }
    return stream_ended(seat->display) ? -1 : 0;
}

static bool is_flowing(const struct seat *seat)
{
    return seat->greeting_seen > 0 && client_has_room(seat) && display_has_room(seat);
}

static void on_change(void *context)
{
    struct seat *seat = context;
    if (is_flowing(seat))
        seat->stalled_ticks = 0;
    if ((seat->vnc && hear_vnc_client(seat) < 0) || (seat->display && hear_display(seat) < 0))
        leave(seat);
    else if (seat->page)
        websocket_pause(seat->page, !display_has_room(seat));
}

static void on_message(void *context, const struct websocket_message *message)
{
    struct seat *seat = context;
    if (hear_client(seat, message->data, message->length) < 0)
        leave(seat);
    else
        websocket_pause(seat->page, !display_has_room(seat));
}

static void on_closed(void *context, const struct error *why)
{
    leave(context);
}

/* Also the deadline of the handshakes, and of a side that has stopped reading. */
static void on_tick(void *context)
{
    struct seat *seat = context;
    seat->stalled_ticks = is_flowing(seat) ? 0 : seat->stalled_ticks + 1;
    if (seat->stalled_ticks >= STALLED_TICKS_MAX) {
        leave(seat);
        return;
    }
    if (seat->page)
        websocket_send(seat->page, WEBSOCKET_PING, "", 0);
    timer_start(seat->tick, KEEP_ALIVE_MS);
}

static struct seat *add_seat(struct viewers *viewers, const struct person *person)
{
    struct seat *seat = NEW(struct seat);
    *seat = (struct seat){
        .viewers = viewers, .person = *person, .tick = timer_after(KEEP_ALIVE_MS, on_tick, seat)};
    LIST_INSERT_HEAD(&viewers->seats, seat, link);
    return seat;
}

int viewers_seat_page(struct viewers *viewers, const struct person *person, struct stream *stream,
                      const struct websocket_key *answer, struct error *err)
{
    if (viewers_check_room(viewers, person->kind, err) < 0)
        return -1;
    struct seat *seat = add_seat(viewers, person);
    seat->page = websocket_accept(stream, answer,
                                  &(struct websocket_setup){.message_max = FRAME_MAX,
                                                            .message = on_message,
                                                            .drained = on_change,
                                                            .closed = on_closed,
                                                            .context = seat});
    AUTO_BUF struct buf version = {0};
    rfb_handshake_begin(&seat->handshake, false, &version);
    send_to_client(seat, version.data, version.length);
    return 0;
}

void viewers_seat_vnc(struct viewers *viewers, struct stream *stream, const struct rfb_handshake *accepted)
{
    struct seat *seat = add_seat(viewers, &(struct person){PERSON_VNC});
    seat->vnc = stream;
    seat->handshake = *accepted;
    stream_watch(stream, on_change, seat);
}

int viewers_check_room(const struct viewers *viewers, enum person_kind kind, struct error *err)
{
    if (!viewers->socket)
        return fail(err, ERR_UNAVAILABLE, "no live browser or desktop is running in sandbox \"%s\"",
                    viewers->guest->site.name);
    size_t count = 0;
    const struct seat *seat;
    LIST_FOREACH(seat, &viewers->seats, link)
        count += seat->person.kind == kind;
    if (count >= VIEWERS_MAX)
        return fail(err, ERR_UNAVAILABLE, "this URL has %d viewers, which is the limit", VIEWERS_MAX);
    return 0;
}

bool viewers_lets_drive(const struct viewers *viewers, const struct person *person)
{
    const struct control_state *control = &viewers->control;
    return person->kind != PERSON_WATCHER &&
           (control->shared || (control->human && streq(control->viewer, person->viewer)));
}

void viewers_set_control(struct viewers *viewers, const struct control_state *control)
{
    viewers->control = *control;
    struct seat *seat;
    LIST_FOREACH(seat, &viewers->seats, link)
        set_driving(seat, viewers_lets_drive(viewers, &seat->person));
}

void viewers_set_display(struct viewers *viewers, const char *socket)
{
    while (!LIST_EMPTY(&viewers->seats))
        leave(LIST_FIRST(&viewers->seats));
    viewers->socket = socket;
}
