/* Where Hutch keeps its state. */
#pragma once

#include "lib/base/error.h"

/* $HUTCH_HOME, else $XDG_DATA_HOME/hutch, else ~/.local/share/hutch. Absolute; it need not exist yet. */
const char *store_root(struct error *err);
