/*
 * Finding out what a client's command asks for, without building it in memory: it may be 100 MiB long.
 * A command that Chromium could read in another way than we do is called unclear.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cdp_command {
    bool unclear;
    bool has_id;
    int64_t id;
    char method[128], session[128]; /* empty if missing */
};

/* A NUL must follow the text. */
struct cdp_command cdp_command_scan(const char *text, size_t length);
