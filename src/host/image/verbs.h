/* The verbs of hutch-image. */
#pragma once

#include "host/catalog/catalog.h"
#include "host/cmdline/cmdline.h"

verb_fn image_pull, image_build, image_import, image_export, image_ls, image_rm, verb_snapshot, verb_fork;

/* Prints a record as a command's result, and returns the exit status. */
int image_show(const struct catalog_entry *record);
