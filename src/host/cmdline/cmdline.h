/* What `hutch` and its helpers share: from a command line to a verb, and from there to an exit status. */
#pragma once

#include "lib/base/json.h"

/* Takes valid arguments and prints its result. Returns the exit status, or -1 to have `err` printed. */
typedef int verb_fn(json_t *arguments, struct error *err);
typedef int verb_for_fn(const char *word, json_t *arguments, struct error *err);

struct verb {
    const char *operation; /* NULL ends a table */
    verb_fn *run;
    /* Instead of `run`: a program in libexec/hutch that takes over, with the same command line. */
    const char *helper;
    bool many_descriptors; /* it waits with epoll, and so not for a regular file */
    /* Instead of `run`, for verbs that differ only in a word. */
    verb_for_fn *run_for;
    const char *word;
};

/* As the only argument: stdin is a file with {"op": NAME} and the arguments, and the result is JSON. */
#define CMDLINE_PERFORM "--perform"

int cmdline_main(int argc, char **argv, const struct verb *verbs);
