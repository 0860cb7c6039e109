/* What `viewer_url` and `watch_url` serve: the page, its picture, and news of who has control. */
#pragma once

#include "confined/gateway/route.h"
#include "confined/gateway/vnc/viewers.h"

/* Zero `subscribers`, and set the rest. */
struct viewer_route {
    struct viewers *viewers;
    control_request_fn *request;
    void *context;
    LIST_HEAD(, subscriber) subscribers;
};

/* Takes over the client's stream, unless it fails. */
int viewer_route_serve(struct viewer_route *route, const struct admitted *request, enum person_kind kind,
                       struct error *err);
/* Tells every page that the display or the control has changed. */
void viewer_route_announce(struct viewer_route *route);
