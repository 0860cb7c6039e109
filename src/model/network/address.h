/* IP addresses, and the ranges that are not on the public internet. No I/O. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* IPv4 is kept in its mapped form (::ffff:a.b.c.d), so that the two spellings are one address. */
struct address {
    uint8_t bytes[16];
};

struct address_text {
    char text[INET6_ADDRSTRLEN];
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Dotted decimal, or IPv6 without brackets or a zone. */
bool address_parse(const char *text, struct address *address);
struct address_text address_format(const struct address *address);
struct address address_from_ipv4(struct in_addr ipv4);
/* False for NULL and for other families. */
bool address_from_socket(const struct sockaddr *from, struct address *address);
socklen_t address_to_socket(const struct address *address, int port, union socket_address *to);

bool address_is_ipv4(const struct address *address);
bool address_equal(const struct address *a, const struct address *b);
/* The IPv4 address that a NAT64 or 6to4 address leads to; any other address, unchanged. */
struct address address_unwrap(const struct address *address);

enum address_class {
    ADDRESS_PUBLIC,
    ADDRESS_LOOPBACK,
    ADDRESS_PRIVATE,
    ADDRESS_LINK_LOCAL,
    ADDRESS_SHARED, /* carrier-grade NAT */
    ADDRESS_MULTICAST,
    ADDRESS_RESERVED,
};

enum address_class address_classify(const struct address *address);
/* "a loopback address" */
const char *address_class_text(enum address_class class);

enum {
    ADDRESS_LIST_MAX = 16
};

/* The addresses of one name, in the order to try them. */
struct address_list {
    size_t count;
    struct address items[ADDRESS_LIST_MAX];
};
