/*
 * The regular expressions of kits, which are written for Go and may be hostile.
 * A pattern becomes a list of steps, and all ways through them are followed at once, so a match takes time
 * in proportion to the steps times the text. regcomp(), PCRE2 and TRE do not: see docs/architecture.md.
 */
#include "model/kit/kit_internal.h"

#include "lib/base/text.h"

#include <ctype.h>
#include <limits.h>
#include <sys/param.h>

enum {
    DEPTH_MAX = 8,
    STEPS_MAX = 5000, /* with repetitions written out */
    REPEATS_MAX = 1000,
    UNBOUNDED = -1,
};

struct step {
    enum {
        STEP_BYTE,
        STEP_FORK, /* goes on to the next step, and also by `offset` */
        STEP_JUMP,
        STEP_AT_START,
        STEP_AT_END,
    } kind;
    int offset;                    /* relative, so that steps can be copied */
    uint8_t bytes[256 / CHAR_BIT]; /* the set that it takes */
};

struct program {
    const char *at; /* in the pattern */
    struct step steps[STEPS_MAX];
    int count;
    int made; /* with those that were dropped again */
};

static int is_word(int byte)
{
    return isalnum(byte) || byte == '_';
}

static const struct class
{
    const char *name;
    int (*has)(int byte);
    char letter; /* after a backslash */
} classes[] = {
    {"[:digit:]", isdigit, 'd'}, {"[:word:]", is_word, 'w'}, {"[:space:]", isspace, 's'},
    {"[:alnum:]", isalnum},      {"[:alpha:]", isalpha},     {"[:blank:]", isblank},
    {"[:cntrl:]", iscntrl},      {"[:graph:]", isgraph},     {"[:lower:]", islower},
    {"[:print:]", isprint},      {"[:punct:]", ispunct},     {"[:upper:]", isupper},
    {"[:xdigit:]", isxdigit},
};

static bool take(struct program *program, const char *token)
{
    const char *rest = after_prefix(program->at, token);
    program->at = rest ?: program->at;
    return rest != NULL;
}

static bool add(struct program *program, struct step step)
{
    if (program->made == STEPS_MAX)
        return false;
    program->made++;
    program->steps[program->count++] = step;
    return true;
}

/* Adds \d, \D or, if `named`, [:digit:] to the set, if such a thing comes next. */
static bool take_class(struct program *program, bool named, struct step *step)
{
    FOR_EACH(class, classes) {
        bool opposite = class->letter && take(program, (char[]){'\\', (char)toupper(class->letter), 0});
        if (!opposite && !(class->letter && take(program, (char[]){'\\', class->letter, 0})) &&
            !(named && take(program, class->name)))
            continue;
        for (int byte = 0; byte <= UCHAR_MAX; byte++)
            if (!class->has(byte) == opposite)
                setbit(step->bytes, byte);
        return true;
    }
    return false;
}

/* A byte that stands for itself, or -1. Only punctuation can be escaped. */
static int take_byte(struct program *program)
{
    bool escaped = take(program, "\\");
    unsigned char byte = (unsigned char)*program->at;
    if (!byte || (escaped && !ispunct(byte)))
        return -1;
    program->at++;
    return byte;
}

static bool read_brackets(struct program *program, struct step *step)
{
    bool opposite = take(program, "^");
    do {
        if (take_class(program, true, step))
            continue;
        int first = after_prefix(program->at, "[:") ? -1 : take_byte(program);
        int last = !after_prefix(program->at, "-]") && take(program, "-") ? take_byte(program) : first;
        if (first < 0 || last < first)
            return false;
        for (int byte = first; byte <= last; byte++)
            setbit(step->bytes, byte);
    } while (!take(program, "]"));
    FOR_EACH(bits, step->bytes)
        *bits ^= opposite ? UCHAR_MAX : 0;
    return true;
}

static bool read_choice(struct program *program, int depth);

static bool read_atom(struct program *program, int depth)
{
    struct step step = {STEP_BYTE};
    if (take(program, "(?:") || take(program, "("))
        return depth < DEPTH_MAX && read_choice(program, depth + 1) && take(program, ")");
    if (take(program, "["))
        return read_brackets(program, &step) && add(program, step);
    if (take(program, ".")) {
        memset(step.bytes, UCHAR_MAX, sizeof(step.bytes));
    } else if (!take_class(program, false, &step)) {
        int byte = strchr("*+?{", *program->at) ? -1 : take_byte(program);
        if (byte < 0)
            return false;
        setbit(step.bytes, byte);
    }
    return add(program, step);
}

static int take_number(struct program *program, int otherwise)
{
    if (!isdigit((unsigned char)*program->at))
        return otherwise;
    unsigned long number = strtoul(program->at, (char **)&program->at, 10);
    return (int)MIN(number, REPEATS_MAX + 1);
}

static bool read_bounds(struct program *program, int *least, int *most)
{
    if (!take(program, "{")) {
        *least = *program->at == '+';
        *most = *program->at++ == '?' ? 1 : UNBOUNDED;
        return true;
    }
    bool is_empty = *program->at == '}';
    *least = take_number(program, 0);
    *most = take(program, ",") ? take_number(program, UNBOUNDED) : *least;
    return !is_empty && take(program, "}") && MAX(*least, *most) <= REPEATS_MAX &&
           (*most == UNBOUNDED || *least <= *most);
}

/* Applies any repetition that comes next to the steps from `start` on. */
static bool read_repetition(struct program *program, int start)
{
    int least, most, length = program->count - start;
    if (!*program->at || !strchr("*+?{", *program->at))
        return true;
    if (!read_bounds(program, &least, &most))
        return false;
    take(program, "?"); /* laziness changes nothing in a match of the whole */

    size_t size = (size_t)length * sizeof(struct step);
    AUTO_FREE struct step *body = memcpy(xmalloc(size), program->steps + start, size);
    bool loops = most == UNBOUNDED;
    program->count = start;
    for (int copy = 0; copy < (loops ? least + 1 : most); copy++) {
        if (copy >= least && !add(program, (struct step){STEP_FORK, 1 + length + loops}))
            return false;
        for (int i = 0; i < length; i++)
            if (!add(program, body[i]))
                return false;
    }
    return !loops || add(program, (struct step){STEP_JUMP, -1 - length});
}

static bool read_sequence(struct program *program, int depth)
{
    bool good = true;
    while (good && !strchr("|)", *program->at)) {
        int start = program->count;
        if (take(program, "^"))
            good = add(program, (struct step){STEP_AT_START});
        else if (take(program, "$"))
            good = add(program, (struct step){STEP_AT_END});
        else
            good = read_atom(program, depth) && read_repetition(program, start);
    }
    return good;
}

/* Each branch begins with a fork to the next one, and ends with a jump to the next one's end. */
static bool read_choice(struct program *program, int depth)
{
    for (int jump = -1;;) {
        int fork = program->count;
        if (!add(program, (struct step){STEP_FORK, 1}) || !read_sequence(program, depth))
            return false;
        if (jump >= 0)
            program->steps[jump].offset = program->count - jump;
        if (!take(program, "|"))
            return true;
        jump = program->count;
        if (!add(program, (struct step){STEP_JUMP}))
            return false;
        program->steps[fork].offset = program->count - fork;
    }
}

/* The steps that are reached at one place in the text. Index `count` of the program is its end. */
struct reached {
    int indexes[STEPS_MAX + 1], count;
    bool has[STEPS_MAX + 1];
};

static void add_reached(struct reached *reached, int index)
{
    if (!reached->has[index])
        reached->indexes[reached->count++] = index;
    reached->has[index] = true;
}

static bool run(const struct program *program, const char *text)
{
    AUTO_FREE struct reached *pair = xcalloc(2, sizeof(struct reached));
    add_reached(&pair[0], 0);
    for (size_t at = 0;; at++) {
        struct reached *now = &pair[at % 2], *next = &pair[(at + 1) % 2];
        unsigned char byte = (unsigned char)text[at];
        for (int i = 0; i < now->count; i++) {
            int index = now->indexes[i];
            const struct step *step = &program->steps[index];
            if (index == program->count)
                continue;
            if (step->kind == STEP_BYTE && isset(step->bytes, byte))
                add_reached(next, index + 1);
            if (step->kind == STEP_FORK || step->kind == STEP_JUMP)
                add_reached(now, index + step->offset);
            if (step->kind == STEP_FORK || (step->kind == STEP_AT_START && at == 0) ||
                (step->kind == STEP_AT_END && !byte))
                add_reached(now, index + 1);
        }
        if (!byte)
            return now->has[program->count];
        while (now->count > 0)
            now->has[now->indexes[--now->count]] = false;
    }
}

int pattern_match(const char *pattern, const char *text, bool *matches, struct error *err)
{
    AUTO_FREE struct program *program = NEW(struct program);
    program->at = pattern;
    if (!read_choice(program, 0) || *program->at) {
        fail(err, ERR_INVALID_ARGUMENT,
             "the pattern is malformed, too large, or has syntax that Hutch lacks");
        return error_hint(err, "use POSIX extended syntax, \\d, \\w, \\s and (?:...)");
    }
    *matches = run(program, text);
    return 0;
}
