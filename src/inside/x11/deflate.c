/*
 * Compression for filtered screen pixels, which are mostly long runs of zeros.
 * Deflate (RFC 1951). Even at their fastest, the libraries index every byte within a match, which for a
 * screen is nearly all of their time. This leaps over a match, and so costs little more than reading it.
 */
#include "inside/x11/image.h"

#include <endian.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/param.h>

enum {
    MATCH_MIN = 4,
    MATCH_MAX = 258,
    WINDOW = 32768,
    HASH_BITS = 14,
    BLOCK_TOKENS = 32768,
    TOKEN_BYTES_MAX = 6,
    HEADER_BYTES_MAX = 256,
    END_OF_BLOCK = 256,
    LITERAL_SYMBOLS = 286, /* with the lengths */
    DISTANCE_SYMBOLS = 30,
    CODE_BITS_MAX = 15,
};

/* A symbol, and the bits that follow its code. */
struct piece {
    uint16_t symbol, extra;
    uint8_t extra_bits;
};

struct token {
    struct piece first, distance; /* a literal has no distance */
};

struct code {
    uint32_t counts[LITERAL_SYMBOLS];
    uint8_t lengths[LITERAL_SYMBOLS];
    uint16_t words[LITERAL_SYMBOLS];
};

struct encoder {
    const uint8_t *data;
    size_t size, at;
    uint32_t seen[1 << HASH_BITS]; /* where four bytes with this hash last began a token */
    struct token tokens[BLOCK_TOKENS];
    size_t count;
    struct code literals, distances;
};

struct bits {
    char *next;
    uint64_t pending;
    unsigned count; /* under 8 between calls */
};

/* Stores eight bytes, of which the later ones are overwritten by the next call. */
static void put(struct bits *bits, uint64_t value, unsigned count)
{
    bits->pending |= value << bits->count;
    bits->count += count;
    memcpy(bits->next, &(uint64_t){htole64(bits->pending)}, sizeof(uint64_t));
    bits->next += bits->count / 8;
    bits->pending >>= bits->count & ~7U;
    bits->count %= 8;
}

static uint16_t reversed(unsigned word, unsigned length)
{
    unsigned result = 0;
    for (; length > 0; length--, word >>= 1)
        result = result << 1 | (word & 1);
    return result;
}

/* Huffman's method, with the counts divided by 2^shift. False if a code comes out too long. */
static bool find_lengths(struct code *code, int symbols, int shift)
{
    uint32_t weights[2 * LITERAL_SYMBOLS];
    int parents[2 * LITERAL_SYMBOLS] = {0}, roots[LITERAL_SYMBOLS], count = 0;
    for (int symbol = 0; symbol < symbols; symbol++) {
        weights[symbol] = MAX(code->counts[symbol] >> shift, 1);
        if (code->counts[symbol] || symbol < 2) /* a code needs two symbols to be complete */
            roots[count++] = symbol;
    }
    for (int node = symbols; count > 1; roots[count++] = node++) {
        weights[node] = 0;
        for (int child = 0; child < 2; child++) {
            int least = 0;
            for (int i = 1; i < count; i++)
                least = weights[roots[i]] < weights[roots[least]] ? i : least;
            weights[node] += weights[roots[least]];
            parents[roots[least]] = node;
            roots[least] = roots[--count];
        }
    }
    for (int symbol = 0; symbol < symbols; symbol++) {
        code->lengths[symbol] = 0;
        for (int node = symbol; parents[node]; node = parents[node])
            if (++code->lengths[symbol] > CODE_BITS_MAX)
                return false;
    }
    return true;
}

/* Makes the code, and writes its lengths at four bits each. */
static void put_code(struct bits *bits, struct code *code, int symbols)
{
    for (int shift = 0; !find_lengths(code, symbols, shift);)
        shift++;
    for (unsigned length = 1, word = 0; length <= CODE_BITS_MAX; length++, word <<= 1)
        for (int symbol = 0; symbol < symbols; symbol++)
            if (code->lengths[symbol] == length)
                code->words[symbol] = reversed(word++, length);
    for (int symbol = 0; symbol < symbols; symbol++)
        put(bits, reversed(code->lengths[symbol], 4), 4);
}

static void put_piece(struct bits *bits, const struct code *code, struct piece piece)
{
    unsigned length = code->lengths[piece.symbol];
    put(bits, code->words[piece.symbol] | (uint64_t)piece.extra << length, length + piece.extra_bits);
}

static void put_block(struct bits *bits, struct encoder *self)
{
    put(bits, self->at == self->size, 1);
    put(bits, 2, 2); /* it has codes of its own */
    put(bits, LITERAL_SYMBOLS - 257, 5);
    put(bits, DISTANCE_SYMBOLS - 1, 5);
    /* The code for their lengths: the three ways to repeat come first, and are not used. */
    put(bits, 19 - 4, 4);
    for (int i = 0; i < 19; i++)
        put(bits, i < 3 ? 0 : 4, 3);
    put_code(bits, &self->literals, LITERAL_SYMBOLS);
    put_code(bits, &self->distances, DISTANCE_SYMBOLS);
    for (const struct token *token = self->tokens; token < self->tokens + self->count; token++) {
        put_piece(bits, &self->literals, token->first);
        if (token->first.symbol > END_OF_BLOCK)
            put_piece(bits, &self->distances, token->distance);
    }
    put_piece(bits, &self->literals, (struct piece){END_OF_BLOCK});
}

/* Lengths and distances are both coded by their top bits, after the leading one, and then the rest. */
static struct piece split(unsigned value, int top_bits, int first_symbol)
{
    int extra_bits = MAX(31 - __builtin_clz(value | 1) - top_bits, 0);
    return (struct piece){first_symbol + (extra_bits << top_bits) + (value >> extra_bits),
                          value & ((1U << extra_bits) - 1), extra_bits};
}

static size_t common_length(const uint8_t *a, const uint8_t *b, size_t most)
{
    size_t length = 0;
    for (uint64_t x, y; length + sizeof(x) <= most; length += sizeof(x)) {
        memcpy(&x, a + length, sizeof(x));
        memcpy(&y, b + length, sizeof(y));
        if (x != y)
            return length + __builtin_ctzll(le64toh(x ^ y)) / 8;
    }
    while (length < most && a[length] == b[length])
        length++;
    return length;
}

static size_t find_match(struct encoder *self, size_t at, size_t *distance)
{
    const uint8_t *here = self->data + at;
    uint32_t word;
    if (at == 0 || self->size - at < sizeof(word))
        return 0;
    memcpy(&word, here, sizeof(word));
    uint32_t *seen = &self->seen[word * 2654435761U >> (32 - HASH_BITS)];
    *distance = word == 0 && here[-1] == 0 ? 1 : at - *seen;
    *seen = at;
    return *distance <= WINDOW ? common_length(here, here - *distance, MIN(MATCH_MAX, self->size - at)) : 0;
}

static void gather_block(struct encoder *self)
{
    self->literals = (struct code){.counts[END_OF_BLOCK] = 1};
    self->distances = (struct code){0};
    size_t at = self->at, count = 0;
    for (; count < BLOCK_TOKENS && at < self->size; count++) {
        struct token *token = &self->tokens[count];
        size_t distance, length = find_match(self, at, &distance);
        if (length < MATCH_MIN) {
            token->first = (struct piece){self->data[at++]};
        } else {
            token->first = length == MATCH_MAX ? (struct piece){LITERAL_SYMBOLS - 1}
                                               : split(length - 3, 2, END_OF_BLOCK + 1);
            token->distance = split(distance - 1, 1, 0);
            self->distances.counts[token->distance.symbol]++;
            at += length;
        }
        self->literals.counts[token->first.symbol]++;
    }
    self->at = at;
    self->count = count;
}

void deflate_sparse(const uint8_t *data, size_t size, struct buf *out)
{
    static struct encoder self;
    self.data = data;
    self.size = size;
    self.at = 0;
    memset(self.seen, 0, sizeof(self.seen));
    struct bits bits = {0};
    buf_append_text(out, "\x78\x01");
    do {
        gather_block(&self);
        char *start = bits.next = buf_reserve(out, HEADER_BYTES_MAX + self.count * TOKEN_BYTES_MAX);
        put_block(&bits, &self);
        if (self.at == size)
            put(&bits, 0, 7);
        buf_commit(out, bits.next - start);
    } while (self.at < size);
    buf_append(out, &(uint32_t){htobe32(libdeflate_adler32(1, data, size))}, sizeof(uint32_t));
}
