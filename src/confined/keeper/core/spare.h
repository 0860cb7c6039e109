/* A spare waits in a server's pool. It lasts while the server holds it, and can be claimed once. */
#pragma once

#include "confined/keeper/core/keeper.h"

/* Never answered. If the call ends while this is still a spare, so does the sandbox. */
keeper_handler handle_spare_hold;
/* Answers with the status of a sandbox that is as if it had just been made with these arguments. */
keeper_handler handle_spare_claim;
