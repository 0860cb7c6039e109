/* The log of a sandbox's connections: a JSON object a line, in two files that take turns. */
#pragma once

#include "base/json.h"

#define JOURNAL_FILE "network.log"
#define JOURNAL_OLDER_FILE "network.log.1"
enum {
    JOURNAL_FILE_MAX = 2 << 20
};

struct journal {
    int dir_fd; /* borrowed */
    int fd;     /* -1 until the first entry */
    size_t size;
};

/* Steals `entry`. A failure is logged, and loses the entry. */
void journal_append(struct journal *journal, json_t *entry);
