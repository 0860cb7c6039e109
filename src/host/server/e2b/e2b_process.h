/* The methods of E2B's `process.Process` service. */
#pragma once

#include "host/server/e2b/e2b.h"

void e2b_process_start(struct e2b_call *call);
void e2b_process_connect(struct e2b_call *call);
void e2b_process_list(struct e2b_call *call);
void e2b_process_update(struct e2b_call *call);
void e2b_process_input(struct e2b_call *call);
void e2b_process_signal(struct e2b_call *call);
void e2b_process_close_stdin(struct e2b_call *call);
