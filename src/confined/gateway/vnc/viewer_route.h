/* What `viewer_url` and `watch_url` serve: the page, its picture, and news of who has control. */
#pragma once

#include "confined/gateway/route.h"
#include "confined/gateway/vnc/viewers.h"

struct viewer_route;

/* It lasts as long as the process, as must its arguments. */
struct viewer_route *viewer_route_create(struct viewers *viewers, control_request_fn *request, void *context);
/* Takes over the client's stream, unless it fails. */
int viewer_route_serve(struct viewer_route *route, const struct admitted *request, enum person_kind kind,
                       struct error *err);
/* Tells every page that the viewers's display or control has changed. */
void viewer_route_announce(struct viewer_route *route);
