/* Reading what share/image/build.sh and the programs under it print. Packages' scripts write there too. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

struct build_log {
    struct buf partial; /* the line that is arriving */
    struct buf causes;  /* the first lines that report an error */
    char *last, *hint;
    bool drawn;
};

/* Passes on the lines meant for the user. A terminal also shows the latest of the others. */
void build_log_feed(struct build_log *log, const char *bytes, size_t length);
/* Says why a build that ended with this wait status failed. Returns -1. */
int build_log_explain(const struct build_log *log, int status, struct error *err);
void build_log_finish(struct build_log *log);
