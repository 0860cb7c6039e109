/* One datagram from the workload to the guest's name server. The C library reads both it and the reply. */
#include "fuzz.h"

#include "inside/guest/net/dns.h"

#include <arpa/nameser.h>
#include <nettle/macros.h>
#include <resolv.h>

enum {
    RECORD_SIZE = 2 + NS_RRFIXEDSZ + NS_INADDRSZ,
    NAMES_KEPT = 4096, /* from one input to the next, as an empty table is slow to make */
};

static struct names names;

static void check_record(const uint8_t *reply, size_t length, const char *asked)
{
    const uint8_t *record = reply + length - RECORD_SIZE;
    char owner[NS_MAXDNAME];
    REQUIRE(dn_expand(reply, reply + length, record, owner, sizeof(owner)) == 2);
    REQUIRE(strcmp(owner, asked) == 0);
    REQUIRE(READ_UINT16(record + 2) == ns_t_a && READ_UINT16(record + 10) == NS_INADDRSZ);

    /* The name behind the address is what the policy will judge. */
    uint32_t address = READ_UINT32(record + 12);
    const char *dot = strrchr(asked, '.'), *name = names_find(&names, address);
    EXPECT("address", name && strcmp(name, "www.example.com") == 0);
    EXPECT("longest-name", name);
    EXPECT("under-localhost", address == INADDR_LOOPBACK);
    if (strcasecmp(dot ? dot + 1 : asked, "localhost") == 0)
        REQUIRE(address == INADDR_LOOPBACK);
    else
        REQUIRE(name && strcasecmp(name, asked) == 0 &&
                !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")]);
}

static void check_reply(const uint8_t *query, size_t size, const uint8_t *reply, size_t length)
{
    REQUIRE(length >= NS_HFIXEDSZ && length <= size + RECORD_SIZE);
    REQUIRE(READ_UINT16(reply) == READ_UINT16(query) && reply[2] & 0x80);
    unsigned code = reply[3] & 0xf, questions = READ_UINT16(reply + 4), answers = READ_UINT16(reply + 6);
    REQUIRE(questions <= 1 && answers <= questions && READ_UINT32(reply + 8) == 0);
    EXPECT("ipv6-with-edns", questions == 1 && code == ns_r_noerror);
    if (questions == 0) {
        REQUIRE(length == NS_HFIXEDSZ && (code == ns_r_formerr || code == ns_r_notimpl));
        return;
    }
    char asked[NS_MAXDNAME];
    int name_size = dn_expand(query, query + size, query + NS_HFIXEDSZ, asked, sizeof(asked));
    REQUIRE(name_size > 0);
    size_t question_size = (size_t)name_size + NS_QFIXEDSZ;
    REQUIRE(length == NS_HFIXEDSZ + question_size + answers * RECORD_SIZE);
    REQUIRE(memcmp(reply + NS_HFIXEDSZ, query + NS_HFIXEDSZ, question_size) == 0);
    if (answers > 0) {
        REQUIRE(code == ns_r_noerror);
        check_record(reply, length, asked);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (names.count == NAMES_KEPT)
        names_clear(&names);
    uint8_t reply[DNS_MESSAGE_MAX], again[DNS_MESSAGE_MAX];
    size_t length = dns_answer(&names, data, size, reply);
    REQUIRE((length == 0) == (size < NS_HFIXEDSZ || data[2] & 0x80));
    if (length == 0)
        return 0;
    check_reply(data, size, reply, length);
    REQUIRE(dns_answer(&names, data, size, again) == length && memcmp(reply, again, length) == 0);
    REQUIRE(dns_answer(&names, reply, length, again) == 0);
    return 0;
}
