#include "model/network/address.h"

#include "lib/base/mem.h"

#include <arpa/inet.h>
#include <string.h>

struct range {
    uint8_t prefix[16];
    int bits;
    enum address_class class;
};

#define IPV4(a, b, c, bits) {[10] = 0xff, 0xff, a, b, c}, 96 + (bits)

/* After IANA's special-purpose registries. The first match wins, and what matches none is reserved. */
static const struct range ranges[] = {
    {IPV4(0, 0, 0, 8), ADDRESS_RESERVED}, /* Linux takes 0.0.0.0 for this machine */
    {IPV4(10, 0, 0, 8), ADDRESS_PRIVATE},
    {IPV4(100, 64, 0, 10), ADDRESS_SHARED},
    {IPV4(127, 0, 0, 8), ADDRESS_LOOPBACK},
    {IPV4(169, 254, 0, 16), ADDRESS_LINK_LOCAL},
    {IPV4(172, 16, 0, 12), ADDRESS_PRIVATE},
    {IPV4(192, 0, 0, 24), ADDRESS_RESERVED},   /* protocol assignments */
    {IPV4(192, 0, 2, 24), ADDRESS_RESERVED},   /* documentation */
    {IPV4(192, 88, 99, 24), ADDRESS_RESERVED}, /* 6to4 relays */
    {IPV4(192, 168, 0, 16), ADDRESS_PRIVATE},
    {IPV4(198, 18, 0, 15), ADDRESS_RESERVED},   /* benchmarks */
    {IPV4(198, 51, 100, 24), ADDRESS_RESERVED}, /* documentation */
    {IPV4(203, 0, 113, 24), ADDRESS_RESERVED},  /* documentation */
    {IPV4(224, 0, 0, 4), ADDRESS_MULTICAST},
    {IPV4(240, 0, 0, 4), ADDRESS_RESERVED},
    {IPV4(0, 0, 0, 0), ADDRESS_PUBLIC},
    {{[15] = 1}, 128, ADDRESS_LOOPBACK},
    {{0xfc}, 7, ADDRESS_PRIVATE},
    {{0xfe, 0x80}, 10, ADDRESS_LINK_LOCAL},
    {{0xfe, 0xc0}, 10, ADDRESS_PRIVATE}, /* site-local */
    {{0xff}, 8, ADDRESS_MULTICAST},
    {{0x20, 0x01}, 23, ADDRESS_RESERVED},             /* protocol assignments, with Teredo */
    {{0x20, 0x01, 0x0d, 0xb8}, 32, ADDRESS_RESERVED}, /* documentation */
    {{0x3f, 0xff}, 20, ADDRESS_RESERVED},             /* documentation */
    {{0x20}, 3, ADDRESS_PUBLIC},
};

static const struct range ipv4_range = {IPV4(0, 0, 0, 0)};

static const struct {
    struct range range;
    size_t ipv4_offset;
} wrappers[] = {
    {{{0x00, 0x64, 0xff, 0x9b}, 96}, 12}, /* NAT64 */
    {{{0x20, 0x02}, 16}, 2},              /* 6to4 */
};

static bool in_range(const struct address *address, const struct range *range)
{
    int whole = range->bits / 8, rest = range->bits % 8;
    return memcmp(address->bytes, range->prefix, (size_t)whole) == 0 &&
           (rest == 0 || (address->bytes[whole] ^ range->prefix[whole]) >> (8 - rest) == 0);
}

static struct address from_ipv4_bytes(const void *bytes)
{
    struct address address = {{[10] = 0xff, 0xff}};
    memcpy(address.bytes + 12, bytes, 4);
    return address;
}

struct address address_from_ipv4(struct in_addr ipv4)
{
    return from_ipv4_bytes(&ipv4);
}

bool address_parse(const char *text, struct address *address)
{
    struct in_addr ipv4;
    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, address->bytes) == 1;
    *address = address_from_ipv4(ipv4);
    return true;
}

struct address_text address_format(const struct address *address)
{
    struct address_text out;
    if (address_is_ipv4(address))
        inet_ntop(AF_INET, address->bytes + 12, out.text, sizeof(out.text));
    else
        inet_ntop(AF_INET6, address->bytes, out.text, sizeof(out.text));
    return out;
}

bool address_from_socket(const struct sockaddr *from, struct address *address)
{
    if (from && from->sa_family == AF_INET)
        *address = address_from_ipv4(((const struct sockaddr_in *)from)->sin_addr);
    else if (from && from->sa_family == AF_INET6)
        memcpy(address->bytes, &((const struct sockaddr_in6 *)from)->sin6_addr, sizeof(address->bytes));
    else
        return false;
    return true;
}

socklen_t address_to_socket(const struct address *address, int port, union socket_address *to)
{
    if (address_is_ipv4(address)) {
        to->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
        memcpy(&to->v4.sin_addr, address->bytes + 12, 4);
        return sizeof(to->v4);
    }
    to->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)};
    memcpy(&to->v6.sin6_addr, address->bytes, sizeof(address->bytes));
    return sizeof(to->v6);
}

bool address_is_ipv4(const struct address *address)
{
    return in_range(address, &ipv4_range);
}

bool address_equal(const struct address *a, const struct address *b)
{
    return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

struct address address_unwrap(const struct address *address)
{
    FOR_EACH(wrapper, wrappers)
        if (in_range(address, &wrapper->range))
            return from_ipv4_bytes(address->bytes + wrapper->ipv4_offset);
    return *address;
}

enum address_class address_classify(const struct address *address)
{
    struct address inner = address_unwrap(address);
    FOR_EACH(range, ranges)
        if (in_range(&inner, range))
            return range->class;
    return ADDRESS_RESERVED;
}

const char *address_class_text(enum address_class class)
{
    static const char *const texts[] = {
        [ADDRESS_PUBLIC] = "a public address",
        [ADDRESS_LOOPBACK] = "a loopback address",
        [ADDRESS_PRIVATE] = "a private address",
        [ADDRESS_LINK_LOCAL] = "a link-local address",
        [ADDRESS_SHARED] = "a carrier-grade NAT address",
        [ADDRESS_MULTICAST] = "a multicast address",
        [ADDRESS_RESERVED] = "a reserved address",
    };
    return texts[class];
}
