/* The end of a keeper's life: services, then the guest, then this process. */
#pragma once

#include "confined/keeper/core/keeper.h"

/* Stops the sandbox in order. Only a throwaway one loses its files. */
void keeper_stop(struct keeper *keeper);
/* Its lease has ended, or its creator has gone: stops it, and removes it unless it has work to keep. */
void keeper_let_go(struct keeper *keeper);
/* Answers at the end, with `ended`: what was cut short; and `unsaved`: the error of what could not be saved.
 */
keeper_handler handle_stop;
