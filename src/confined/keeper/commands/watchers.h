/* Watches of folders whose events are kept until a client asks for them, on any later connection. */
#pragma once

#include "confined/keeper/core/keeper.h"

keeper_handler handle_watcher_create, handle_watcher_take, handle_watcher_remove;
