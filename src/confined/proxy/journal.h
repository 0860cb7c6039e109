/* Writing the log of a sandbox's connections. */
#pragma once

#include "lib/base/buf.h"
#include "lib/io/mux.h"
#include "model/network/log_entry.h"

struct journal {
    int fd;                   /* from the monitor */
    off_t size;               /* -1 until the first entry */
    struct channel *opening;  /* of the next file */
    struct buf held;          /* the lines that wait for it */
    struct net_log_entry gap; /* will stand for those that could not be written */
    struct timer *retry;
};

/* Entries that cannot be written are lost, and a gap marks them as soon as that is possible. */
void journal_append(struct journal *journal, const struct net_log_entry *entry);
/* Writes that mark now, if one is due and there is room. */
void journal_mark_gap(struct journal *journal);
