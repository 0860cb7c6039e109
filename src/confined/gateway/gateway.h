/* A sandbox's one port on the host's loopback: URLs with tokens that lead to the services inside. */
#pragma once

#include "confined/gateway/admission.h"
#include "confined/link/link.h"
#include "model/protocol/guest.h"
#include "model/protocol/inside.h"
#include "model/status.h"

enum {
    VIEWER_ID_LENGTH = 32
};

/* Who drives the screen. The keeper decides that, and the gateway holds its clients to it. */
struct control_state {
    bool shared; /* everybody does, but watchers */
    bool human;  /* never set along with `shared` */
    /* The id that the person's page made up for itself. Empty for the VNC clients, which count as one. */
    char viewer[VIEWER_ID_LENGTH + 1];
    int64_t returned_ms; /* when a person handed it back, by the wall clock; or 0 */
};

/* A page asks to take control, or with `viewer` NULL to hand it back. */
typedef void control_request_fn(void *context, const char *viewer);

/* A request that has been admitted. Everything is borrowed. */
struct admitted {
    struct stream *client; /* the head has been consumed */
    const struct http_head *head;
    const char *base; /* the WebSocket URL up to and with the token, as this client reaches it */
    const char *path; /* the rest of the target: empty, or from a "/" or "?" on */
    bool inside;
    const struct exposure *exposure;
};

struct gateway_setup {
    int listen_fd, vnc_fd; /* listening sockets, which it takes over; the second is that of `display_url` */
    const uint8_t *secret;
    size_t secret_size;
    struct guest_link *guest;
    control_request_fn *request_control;
    /* Serves /launch on the inside port, and takes over the client's stream unless it fails. */
    int (*launch)(void *context, const struct admitted *request, struct error *err);
    void *context;
};

/* It lasts as long as the process, as must `secret` and `guest`. */
struct gateway *gateway_create(const struct gateway_setup *setup);

/* Takes over a connection made inside, to $HUTCH_CDP_URL. It needs no token, so none enters the sandbox. */
void gateway_serve_inside(struct gateway *gateway, struct stream *client);

/* Takes over a connection that `hutch serve` passes on. Its `https_host`, or NULL, replaces --public-url. */
void gateway_serve_relayed(struct gateway *gateway, struct stream *client, const char *handle,
                           const char *https_host);

int gateway_port(const struct gateway *gateway);

/* Where the IDE's link leads, inside. */
#define GATEWAY_IDE_SOCKET (INSIDE_RUNTIME "/ide.sock")

/* Refuses the browser's debugging port, which would get round a person's control. */
int gateway_check_port(const struct gateway *gateway, int port, struct error *err);
/* A link to a server inside, or for port 0 to the IDE, to be freed. It holds until the sandbox stops. */
int gateway_port_url(const struct gateway *gateway, int port, char **url, struct error *err);

struct gateway_browser {
    int port;         /* Chromium's debugging port, inside */
    const char *path; /* of its WebSocket; borrowed */
    bool downloads_blocked;
    /* A client brought a tab to the front, which Chromium tells no other client. */
    void (*activated)(void *context, const char *target_id);
    void *context;
};

/* Closes every CDP client, and leads new ones to `browser`. With NULL, they get a 503. */
void gateway_set_browser(struct gateway *gateway, const struct gateway_browser *browser);
/* Passes one of the browser's events about downloads to the CDP clients that asked for them. */
void gateway_announce_download(void *gateway, const char *method, json_t *params);
/* To be freed. */
char *gateway_cdp_url(const struct gateway *gateway);

/* Closes every viewer and VNC client, and leads new ones to `socket` inside. Borrowed; NULL for none. */
void gateway_set_display(struct gateway *gateway, const char *socket);
/* Decides whose input reaches the display. While a person has control, CDP clients are cut and refused. */
void gateway_set_control(struct gateway *gateway, const struct control_state *control);
/* Adds `viewer_url`, `watch_url` and `display_url`, and `viewer_error` if noVNC is missing. */
void gateway_describe_display(const struct gateway *gateway, struct service_status *entry);
