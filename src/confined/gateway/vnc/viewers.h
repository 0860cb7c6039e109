/* The people who are connected to the display, each over an RFB connection of their own. */
#pragma once

#include "confined/gateway/control_state.h"
#include "confined/gateway/vnc/rfb_handshake.h"
#include "lib/http/websocket.h"
#include "host/placement/link.h"

#include <sys/queue.h>

enum {
    AUDIENCE_MAX = 32,    /* of each kind, so that watchers cannot crowd out those who may drive */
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
struct audience {
    struct guest_link *guest;
    const char *socket; /* the display's, inside; NULL while there is no display */
    struct control_state control;
    LIST_HEAD(, seat) seats;
};

/* Disconnects everybody. `socket` is borrowed. */
void audience_set_display(struct audience *audience, const char *socket);
void audience_set_control(struct audience *audience, const struct control_state *control);
bool audience_lets_drive(const struct audience *audience, const struct person *person);

/* Fails if there is no display, or no room. */
int audience_check_room(const struct audience *audience, enum person_kind kind, struct error *err);
/* After that check, each of these takes over the stream. */
void audience_seat_page(struct audience *audience, const struct person *person, struct stream *stream,
                        const struct websocket_key *answer);
void audience_seat_vnc(struct audience *audience, struct stream *stream,
                       const struct rfb_handshake *accepted);
