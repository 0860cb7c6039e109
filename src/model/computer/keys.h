/* Shared by the readers of a computer file: its keys as parameters of the operation table, and its apps. */
#pragma once

#include "model/kit/yaml.h"
#include "model/operations/operations.h"

/* The parameter that a key names: by its flag or its name, in any case, with - or _, also as a plural. */
const struct param *key_param(const struct param *params, const struct node *node);
int key_fail_unknown(const struct node *node, const struct param *params, const struct param *more,
                     struct error *err);
/* Refuses a key that an earlier one of its map has set, under another spelling. */
int key_check_once(const struct param *params, const struct node *map, const struct node *node,
                   struct error *err);

/* Sees each value as it would be typed, and may replace it.   */
typedef int key_filter_fn(void *context, const struct param *param, char **word, struct error *err);
/* Sets `values[param->name]` from the node, unless that is empty. `filter` may be NULL. */
int key_read(const struct param *param, const struct node *node, key_filter_fn *filter, void *context,
             json_t *values, struct error *err);

/* The "computer" that these three members of a file describe. Each may be NULL. */
json_t *computer_read_apps(const struct node *screen, const struct node *desktop, const struct node *apps,
                           bool trusted, struct error *err);
