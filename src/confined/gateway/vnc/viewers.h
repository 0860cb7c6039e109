/* The people who are connected to the display, each over an RFB connection of their own. */
#pragma once

#include "confined/gateway/gateway.h"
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

/* Set the first three members, and zero the rest. */
struct viewers {
    struct guest_link *guest;
    control_request_fn *request_control;
    void *context;
    const char *socket; /* the display's, inside; NULL while there is no display */
    struct control_state control;
    LIST_HEAD(, seat) seats;
    LIST_HEAD(, subscriber) subscribers;
};

/* Disconnects everybody. `socket` is borrowed. */
void viewers_set_display(struct viewers *viewers, const char *socket);
void viewers_set_control(struct viewers *viewers, const struct control_state *control);
bool viewers_lets_drive(const struct viewers *viewers, const struct person *person);

/* Fails if there is no display, or no room. */
int viewers_check_room(const struct viewers *viewers, enum person_kind kind, struct error *err);
/* Makes that check, and takes over the stream unless it fails. */
int viewers_seat_page(struct viewers *viewers, const struct person *person, struct stream *stream,
                      const struct websocket_key *answer, struct error *err);
/* After that check, takes over the stream. */
void viewers_seat_vnc(struct viewers *viewers, struct stream *stream, const struct rfb_handshake *accepted);

/* viewer_route.c serves `viewer_url` and `watch_url`: the page, its picture, and news of who has control. */

/* Takes over the client's stream, unless it fails. */
int viewer_route_serve(struct viewers *viewers, const struct admitted *request, enum person_kind kind,
                       struct error *err);
/* Tells every page that the display or the control has changed. */
void viewer_route_announce(struct viewers *viewers);

/* vnc_listener.c serves the port of `display_url`, where VNC clients that know the password join. */

/* Takes over the listening socket. It lasts as long as the process, as must `viewers`. */
struct vnc_listener *vnc_listener_create(int listen_fd, const uint8_t *secret, size_t secret_size,
                                         struct viewers *viewers);
const char *vnc_listener_password(const struct vnc_listener *server);
