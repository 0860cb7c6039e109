/* The people who are connected to the display, each over an RFB connection of their own. */
#pragma once

#include "confined/gateway/control_state.h"
#include "confined/gateway/vnc/rfb_handshake.h"
#include "confined/link/link.h"
#include "lib/http/websocket.h"

#include <sys/queue.h>

enum {
    VIEWERS_MAX = 32,     /* of each kind, so that watchers cannot crowd out those who may drive */
    KEEP_ALIVE_MS = 15000 /* proxies drop a connection that is silent for a minute, some for half */
};

enum person_kind {
    PERSON_VIEWER,
    PERSON_WATCHER,
    PERSON_VNC
};

struct person {
    enum person_kind kind;
    char viewer[VIEWER_ID_LENGTH + 1]; /* empty for PERSON_VNC */
};

/* Set `guest`, and zero the rest. Others only read it. */
struct viewers {
    struct guest_link *guest;
    const char *socket; /* the display's, inside; NULL while there is no display */
    struct control_state control;
    LIST_HEAD(, seat) seats;
};

/* Disconnects everybody. `socket` is borrowed. */
void viewers_set_display(struct viewers *viewers, const char *socket);
void viewers_set_control(struct viewers *viewers, const struct control_state *control);
bool viewers_lets_drive(const struct viewers *viewers, const struct person *person);

/* Fails if there is no display, or no room. */
int viewers_check_room(const struct viewers *viewers, enum person_kind kind, struct error *err);
/* After that check, each of these takes over the stream. */
void viewers_seat_page(struct viewers *viewers, const struct person *person, struct stream *stream,
                       const struct websocket_key *answer);
void viewers_seat_vnc(struct viewers *viewers, struct stream *stream, const struct rfb_handshake *accepted);
