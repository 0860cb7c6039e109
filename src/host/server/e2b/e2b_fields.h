/* What E2B's requests may hold, so that nothing in one is passed over. No I/O. */
#pragma once

#include "lib/base/json.h"

struct e2b_field {
    const char *name; /* NULL ends a list */
    enum {
        E2B_TEXT,
        E2B_INTEGER,
        E2B_BOOL,
        E2B_LIST,
        E2B_OBJECT,
        E2B_ANY,
    } type;
    const struct e2b_field *members; /* of an object whose names are fixed */
    bool is_alternative;             /* an object may have only one of these */
};

#define FIELDS(...) ((const struct e2b_field[]){__VA_ARGS__, {0}})

/* Refuses unknown members and values of the wrong type, and drops nulls. `fields` may be NULL, for none. */
int e2b_check_fields(json_t *object, const struct e2b_field *fields, struct error *err);
/* Refuses a query's unknown parameters, and repeated ones but for a list. The caller checks the values. */
int e2b_check_query(const char *target, const struct e2b_field *fields, struct error *err);
