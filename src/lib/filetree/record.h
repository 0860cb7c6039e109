#pragma once
#include "lib/filetree/wire.h"
#define record tree_record
#define record_swap tree_record_swap
