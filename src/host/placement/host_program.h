/* Running a program that is installed on the host, outside what the sandbox already sees. */
#pragma once

#include "confined/link/link.h"

struct host_program {
    const char *title;    /* "Chromium" */
    const char *variable; /* that chooses it */
    /* Optional. The folder that the program at this real path needs, to be freed; NULL means its own. */
    char *(*install_folder)(const char *real);
};

/* Lends the program's folder to the sandbox, read-only, and gives the program's path there, to be freed. */
int host_program_lend(const struct guest_link *guest, const struct host_program *kind, const char *program,
                      char **path, struct error *err);

/* A workload that can write a folder on the way to a program could lead us, by a link, to any other. */
bool host_program_is_redirectable(const struct site *site, const char *program);
