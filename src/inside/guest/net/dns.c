#include "inside/guest/net/dns.h"

#include "lib/base/text.h"

#include <arpa/nameser.h>
#include <ctype.h>
#include <netinet/in.h>

enum {
    /* Offsets in the header. */
    FLAGS_AT = 2,
    QUESTIONS_AT = 4,
    ANSWERS_AT = 6,

    FLAG_RESPONSE = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,

    POINTER_TO_QUESTION = 0xc000 | NS_HFIXEDSZ,
    TTL_SECONDS = 3600,
};

struct question {
    char name[NS_MAXCDNAME]; /* lower case, with no final dot */
    bool is_host_name;
    unsigned type, class;
    size_t end; /* the offset of what follows it */
};

static unsigned get16(const uint8_t *at)
{
    return (unsigned)at[0] << 8 | at[1];
}

static uint8_t *put16(uint8_t *at, unsigned value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
    return at + 2;
}

/* Compression is refused: the first name in a message has nothing to point back to. */
static bool parse_question(const uint8_t *query, size_t length, struct question *question)
{
    *question = (struct question){.is_host_name = true};
    char *out = question->name;
    size_t at = NS_HFIXEDSZ;
    while (at < length && query[at] != 0) {
        size_t size = query[at++];
        if (size > NS_MAXLABEL || at + size > length || at + size - NS_HFIXEDSZ >= NS_MAXCDNAME)
            return false;
        if (out != question->name)
            *out++ = '.';
        for (size_t end = at + size; at < end; at++) {
            question->is_host_name &= isalnum(query[at]) || query[at] == '-' || query[at] == '_';
            *out++ = (char)tolower(query[at]);
        }
    }
    question->end = at + 1 + NS_QFIXEDSZ;
    if (question->end > length)
        return false;
    question->is_host_name &= out != question->name;
    question->type = get16(query + at + 1);
    question->class = get16(query + at + 3);
    return true;
}

/* Returns the response code, and sets `address` if there is a record. */
static unsigned look_up(struct names *names, const struct question *question, uint32_t *address)
{
    if (!question->is_host_name)
        return ns_r_nxdomain;
    if (question->type != ns_t_a || question->class != ns_c_in)
        return ns_r_noerror;
    const char *dot = strrchr(question->name, '.');
    bool local = streq(dot ? dot + 1 : question->name, "localhost");
    *address = local ? INADDR_LOOPBACK : names_assign(names, question->name);
    return *address ? ns_r_noerror : ns_r_servfail;
}

static uint8_t *put_record(uint8_t *at, uint32_t address)
{
    const unsigned fields[] = {POINTER_TO_QUESTION, ns_t_a,      ns_c_in,       0,
                               TTL_SECONDS,         NS_INADDRSZ, address >> 16, address & 0xffff};
    FOR_EACH(field, fields)
        at = put16(at, *field);
    return at;
}

size_t dns_answer(struct names *names, const uint8_t *query, size_t length, uint8_t reply[DNS_MESSAGE_MAX])
{
    if (length < NS_HFIXEDSZ || get16(query + FLAGS_AT) & FLAG_RESPONSE)
        return 0;
    unsigned flags = get16(query + FLAGS_AT) & (FLAG_OPCODE | FLAG_RECURSION_DESIRED);
    memset(reply, 0, NS_HFIXEDSZ);
    put16(reply, get16(query));
    uint8_t *end = reply + NS_HFIXEDSZ;

    struct question question;
    uint32_t address = 0;
    if (flags & FLAG_OPCODE) {
        flags |= ns_r_notimpl;
    } else if (get16(query + QUESTIONS_AT) != 1 || !parse_question(query, length, &question)) {
        flags |= ns_r_formerr;
    } else {
        flags |= look_up(names, &question, &address);
        put16(reply + QUESTIONS_AT, 1);
        end = mempcpy(end, query + NS_HFIXEDSZ, question.end - NS_HFIXEDSZ);
    }
    if (address) {
        put16(reply + ANSWERS_AT, 1);
        end = put_record(end, address);
    }
    put16(reply + FLAGS_AT, flags | FLAG_RESPONSE | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE);
    return (size_t)(end - reply);
}
