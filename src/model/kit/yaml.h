/* YAML as people save it (CRLF, a BOM, UTF-16), as a tree that remembers lines. An agent may have written it.
 */
#pragma once

#include "lib/base/json.h"

enum node_kind {
    NODE_NULL, /* nothing, ~ or null, without quotes */
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP
};

struct node {
    enum node_kind kind;
    const char *file; /* for messages */
    size_t line;      /* from 1. For a member of a map, its key's */
    char *key;        /* of a member of a map */
    char *text;       /* of a scalar, as written: the reader gives it its type. It holds no NUL */
    struct node *children;
    size_t count;
};

/* A NULL parent has none. */
#define FOR_EACH_CHILD(child, parent)                                     \
    for (const struct node *child = (parent) ? (parent)->children : NULL; \
         child && child < (parent)->children + (parent)->count; child++)

/* One document, within caps on size, depth and aliases. A repeated key is an error. `file` is copied. */
struct node *yaml_parse(const char *file, const char *bytes, size_t length, struct error *err);
struct node *yaml_load(const char *path, struct error *err);
/* Frees what either of those gave. Accepts NULL. */
void node_free(struct node *root);

/* The member of a map, in any letter case; NULL if it is missing or `map` is NULL. */
const struct node *node_get(const struct node *map, const char *key);
/* fail(), with invalid_argument and "FILE:LINE: " before the message. */
int node_fail(const struct node *node, struct error *err, const char *format, ...) PRINTF(3);
/* Puts the file and line before the message, and keeps the code. Returns -1. */
int node_locate(const struct node *node, struct error *err);
/* These name the key, the line and what was expected. A NULL node is of any kind, and has no keys. */
int node_expect(const struct node *node, enum node_kind kind, struct error *err);
int node_bool(const struct node *node, bool *value, struct error *err);
/* Wants a map whose keys are all in `known`, which NULL ends. */
int node_check_keys(const struct node *map, const char *const *known, struct error *err);
