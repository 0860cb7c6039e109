/* Reading a multipart/form-data body (RFC 7578) piece by piece. No I/O; all of it is hostile. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

enum {
    MULTIPART_HEAD_MAX = 16 << 10 /* of each part */
};

enum multipart_event {
    MULTIPART_ERROR,
    MULTIPART_MORE,     /* feed it */
    MULTIPART_PART,     /* `name` and `filename` are set, or NULL if the part has none */
    MULTIPART_DATA,     /* `data` and `length` are valid until the next call */
    MULTIPART_PART_END, /* all of the part's data has come */
    MULTIPART_END,      /* and so at every later call. A body that never gives this was cut short */
};

struct multipart {
    char *name, *filename;
    const char *data;
    size_t length;

    int state;
    char *delimiter;
    struct buf input;
    size_t used, searched;
};

/* Takes the boundary from a Content-Type. Finish it even after a failure. */
int multipart_init(struct multipart *self, const char *content_type, struct error *err);
void multipart_finish(struct multipart *self);
/* Memory stays flat if this is called only after MULTIPART_MORE. */
void multipart_feed(struct multipart *self, const char *data, size_t length);
enum multipart_event multipart_next(struct multipart *self, struct error *err);
