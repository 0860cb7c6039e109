/*
 * The keeper's own client of the Chrome DevTools Protocol, with flat sessions. The browser is hostile:
 * check the type of all that it sends. JSON given to a callback is borrowed, and JSON to send is stolen.
 * A NULL session means the browser itself.
 */
#pragma once

#include "lib/base/record.h"
#include "lib/io/stream.h"

enum {
    CDP_ID_SIZE = 64 /* longer ids of targets, frames and sessions are refused */
};

RECORD(cdp_target, (TEXT, id, .key = "targetId", .required = true), (TEXT, type, .required = true),
       (JSON, subtype), (TEXT, url, .required = true), (TEXT, title, .required = true),
       (TEXT, opener, .key = "openerId"), (TEXT, context, .key = "browserContextId", .required = true),
       (BOOL, can_access_opener, .key = "canAccessOpener"));
/* Of Target.attachedToTarget, detachedFromTarget and targetInfoChanged. */
RECORD(cdp_target_event, (TEXT, session, .key = "sessionId", .required = true),
       (TEXT, id, .key = "targetId", .required = true), (OBJECT(cdp_target), target, .key = "targetInfo"));

struct cdp;
struct cdp_call;

/*
 * The connection broke. Calls go on waiting, so that the owner can learn the true cause, such as the
 * signal that killed the browser, and give it to cdp_close().
 */
typedef void cdp_lost_fn(void *context, const struct error *why);
/* Either `result`, an object, or `err`. The call's pointer is invalid from then on. */
typedef void cdp_done_fn(void *context, json_t *result, const struct error *err);
typedef void cdp_event_fn(void *context, const char *session, json_t *params);

/*
 * Takes over a stream to the debugging port. Calls may follow at once. A larger message breaks it, unless it
 * is `lasting`: then such an event is dropped, and such an answer fails its call.
 */
struct cdp *cdp_connect(struct stream *stream, const char *path, size_t message_max, bool lasting,
                        cdp_lost_fn *lost, void *context);
/* Hangs up. Pending and later calls fail with `why`, from the loop. */
void cdp_close(struct cdp *cdp, const struct error *why);
/* Only after cdp_close(). Ends the subscriptions that are left. Any callback may call either. */
void cdp_destroy(struct cdp *cdp);

/*
 * Calls reach the browser in order. `params` may be NULL. A call fails with ERR_TIMEOUT, with ERR_NOT_FOUND
 * if its session ends, with ERR_TOO_LARGE for an answer past 16 MiB (128 MiB for an image) or
 * FOREIGN_VALUES_MAX, or with ERR_UNAVAILABLE and the browser's own words.
 */
struct cdp_call *cdp_call(struct cdp *cdp, const char *session, const char *method, json_t *params,
                          int64_t milliseconds, cdp_done_fn *done, void *context);
/* No callback follows, though the browser may still act. Accepts NULL. */
void cdp_cancel(struct cdp_call *call);
/* A call whose answer does not matter. */
void cdp_send(struct cdp *cdp, const char *session, const char *method, json_t *params);
/* The parameters of Target.setAutoAttach for targets of one type. With `hold`, each waits to be let run. */
json_t *cdp_auto_attach_params(const char *type, bool hold);

/* One event, from every session. `method` must outlive the subscription. Earlier subscribers hear first. */
void cdp_subscribe(struct cdp *cdp, const char *method, cdp_event_fn *fn, void *context);
/* Ends every subscription that has this context. */
void cdp_unsubscribe(struct cdp *cdp, const void *context);
