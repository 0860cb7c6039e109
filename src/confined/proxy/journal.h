/* The log of a sandbox's connections: a JSON object a line, in two files that take turns. */
#pragma once

#include "lib/base/json.h"
#include "lib/io/loop.h"

#define JOURNAL_FILE "network.log"
#define JOURNAL_OLDER_FILE "network.log.1"
enum {
    JOURNAL_FILE_MAX = 2 << 20
};

struct journal {
    int dir_fd; /* borrowed */
    int fd;     /* -1 until the first entry */
    size_t size;
    json_t *gap; /* the entry that will stand for those that could not be written, or NULL */
    struct timer *retry;
};

/*
 * Steals `entry`. Those that cannot be written are lost, and as soon as it is possible one entry marks them:
 * {"time" of the first, "verdict": "gap", "lost": how many, "error"}.
 */
void journal_append(struct journal *journal, json_t *entry);
/* Writes that mark now, if one is due and there is room. */
void journal_mark_gap(struct journal *journal);
