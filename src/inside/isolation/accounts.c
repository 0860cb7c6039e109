#include "inside/isolation/accounts.h"

#include <stdio.h>
#include <string.h>

const struct passwd *accounts_find(uid_t id)
{
    FILE *file = fopen("/etc/passwd", "re");
    const struct passwd *entry = NULL;
    while (file && (entry = fgetpwent(file)) && entry->pw_uid != id)
        continue;
    if (file)
        fclose(file);
    return entry;
}

static size_t field_length(const char *field)
{
    return strcspn(field, ":\r\n");
}

static bool same_field(const char *a, const char *b, int index)
{
    for (; index > 0; index--) {
        a += field_length(a);
        b += field_length(b);
        if (*a++ != ':' || *b++ != ':')
            return false;
    }
    return field_length(a) == field_length(b) && memcmp(a, b, field_length(a)) == 0;
}

static const char *next_row(const char *row)
{
    const char *end = strchrnul(row, '\n');
    return end + (*end != '\0');
}

bool accounts_add(const char *table, const char *line, struct buf *out)
{
    enum {
        NAME = 0,
        ID = 2
    };
    for (const char *row = table; *row; row = next_row(row))
        if (same_field(row, line, NAME) && same_field(row, line, ID))
            return false;
    bool added = false;
    for (const char *row = table; *row; row = next_row(row)) {
        if (!added && same_field(row, line, ID)) {
            buf_printf(out, "%s\n", line);
            added = true;
        }
        if (!same_field(row, line, NAME))
            buf_printf(out, "%.*s\n", (int)strcspn(row, "\n"), row);
    }
    if (!added)
        buf_printf(out, "%s\n", line);
    return true;
}
