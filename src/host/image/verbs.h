/* The verbs of hutch-image. Each takes valid arguments, prints its result, and returns the exit status. */
#pragma once

#include "host/catalog/catalog.h"

int image_pull(json_t *arguments);
int image_build(json_t *arguments);
int image_import(json_t *arguments);
int image_export(json_t *arguments);
int image_ls(json_t *arguments);
int image_rm(json_t *arguments);
int verb_snapshot(json_t *arguments);
int verb_fork(json_t *arguments);

/* Prints a record as a command's result, and returns the exit status. */
int image_show(const struct catalog_entry *record);
