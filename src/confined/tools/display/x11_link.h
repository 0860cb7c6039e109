/*
 * The keeper's line to the X11 driver. It brings the program into the sandbox, starts it when it is needed,
 * and passes it requests in order. The driver is hostile.
 */
#pragma once

#include "confined/link/link.h"
#include "model/protocol/x11_wire.h"

struct x11_link;
struct x11_call;

/* Either `err`, or an answer with a believable screen size and pointer, and its `body`. All are borrowed. */
typedef void x11_answer_fn(void *context, const struct x11_answer *answer, const char *body,
                           const struct error *err);
/* The driver has ended, and what it held is being released. Comes before the failure of its last call. */
typedef void x11_lost_fn(void *context, const struct error *why);

struct x11_link *x11_link_create(const struct guest_link *guest, const char *display, x11_lost_fn *lost,
                                 void *context);
/* Drops the calls that are left, with no callback. */
void x11_link_destroy(struct x11_link *link);

/* `done` may be NULL. A successful answer may carry at most `body_max` bytes. */
struct x11_call *x11_call(struct x11_link *link, const struct x11_request *request, size_t body_max,
                          x11_answer_fn *done, void *context);
/* Empties every selection. If that call fails, the next one that the driver serves begins with it. */
void x11_link_clear_clipboard(struct x11_link *link, x11_answer_fn *done, void *context);
/* A request that the driver already has is still carried out. Accepts NULL. */
void x11_cancel(struct x11_call *call);
