/* What passes between one CDP client and the browser, after the handshake. It does no I/O. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/json.h"

enum {
    CDP_COMMAND_MAX = 100 << 20 /* Chromium's own limit */
};

struct cdp_traffic;
typedef void cdp_activated_fn(void *context, const char *target_id);

/* `target_id` is that of the page that the client connected to, or NULL for the whole browser. */
struct cdp_traffic *cdp_traffic_create(const char *target_id, cdp_activated_fn *activated, void *context);
void cdp_traffic_destroy(struct cdp_traffic *traffic);
/* Also refuses the commands that would give a client a way to the browser around this one. */
void cdp_traffic_block_downloads(struct cdp_traffic *traffic);

/* Appends the frames to send on. A command goes on only once it is whole and has been looked at. */
int cdp_traffic_from_client(struct cdp_traffic *traffic, const char *data, size_t length, struct buf *frames,
                            struct error *err);
/* Only looks: the browser's bytes go to the client as they are. */
int cdp_traffic_from_browser(struct cdp_traffic *traffic, const char *data, size_t length, struct error *err);
/* Returns whether the client had asked for such events, and so has a message waiting. */
bool cdp_traffic_announce_download(struct cdp_traffic *traffic, const char *method, json_t *params);
/*
 * Fills the empty `frames` with the gateway's own answers and events, if the client has room and is not in
 * the middle of a message from the browser. Fails once too many are waiting.
 */
int cdp_traffic_own_messages(struct cdp_traffic *traffic, bool has_room, struct buf *frames,
                             struct error *err);
/* The bytes held of a command that is not yet whole. */
size_t cdp_traffic_held(const struct cdp_traffic *traffic);
