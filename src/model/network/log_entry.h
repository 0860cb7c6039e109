/* The log of a sandbox's connections: an entry a line, in two files that take turns. */
#pragma once

#include "lib/base/record.h"

#define NET_LOG_FILE "network.log"
#define NET_LOG_OLDER_FILE "network.log.1"
enum {
    NET_LOG_FILE_MAX = 2 << 20
};

// clang-format off
RECORD(net_log_entry,
    (TEXT, time, .required = true),
    (TEXT, verdict, .required = true), /* "allowed", "denied", or "gap" for entries that were not written */
    (TEXT, host), (INTEGER, port, .omit_default = true),
    (TEXT, via), (TEXT, rule), (TEXT, address),
    (TEXT, command), /* that would allow it */
    (TEXT, error),
    (INTEGER, sent, .otherwise = -1, .omit_default = true), /* bytes */
    (INTEGER, received, .otherwise = -1, .omit_default = true),
    (INTEGER, lost, .omit_default = true), /* how many a gap stands for; its time is that of the first */
    (BOOL, open, .omit_default = true));
// clang-format on
