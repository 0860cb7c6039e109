#include "lib/base/variables.h"

#include <string.h>

enum {
    VARIABLE_MAX = 128 << 10, /* the kernel's MAX_ARG_STRLEN with 4 KiB pages, for "NAME=VALUE" and its NUL */
    VARIABLES_MAX = 1 << 20,  /* half of what execve() takes with the usual stack; arguments need the rest */
};

int variables_check_size(json_t *env, struct error *err)
{
    size_t total = 0;
    const char *name;
    json_t *value;
    json_object_foreach(env, name, value) {
        size_t size = strlen(name) + json_string_length(value) + sizeof("=");
        total += size + sizeof(char *);
        if (size > VARIABLE_MAX)
            fail(err, ERR_TOO_LARGE,
                 "the variable %.100s has %zu bytes, and a program can be given at most %d KiB in one", name,
                 size, VARIABLE_MAX >> 10);
        else if (total > VARIABLES_MAX)
            fail(err, ERR_TOO_LARGE, "with %.100s, the variables have more than %d MiB in all", name,
                 VARIABLES_MAX >> 20);
        else
            continue;
        return error_hint(err, "put the value in a file, and its path in the variable");
    }
    return 0;
}
