/* hutch-resolver calls getaddrinfo(). Each packet to it is a name, and each packet from it an answer. */
#pragma once

#include "model/network/address.h"

struct resolver_answer {
    int status; /* from getaddrinfo() */
    int errnum; /* for EAI_SYSTEM */
    struct address_list addresses;
};
