/* The verbs that work on the store alone. Each returns the exit status. */
#pragma once

#include <jansson.h>

int image_import(json_t *arguments);
int image_export(json_t *arguments);
int image_ls(json_t *arguments);
int image_rm(json_t *arguments);
