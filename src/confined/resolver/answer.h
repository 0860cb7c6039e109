/* The process that calls getaddrinfo(). Each packet to it is a name, and each packet from it an answer. */
#pragma once

#include "model/network/address.h"

#include <sys/types.h>

struct resolver_answer {
    int status; /* from getaddrinfo() */
    int errnum; /* for EAI_SYSTEM */
    struct address_list addresses;
};

/* Call in a new child of `parent`. Keeps no descriptor but `fd`, and serves it until it closes. */
_Noreturn void resolver_worker_run(int fd, pid_t parent);
