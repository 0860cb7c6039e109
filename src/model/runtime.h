/* runtime.json: what a keeper's successor must know. It lasts as long as the guest. */
#pragma once

#include "lib/base/record.h"

/* This start's run of the kits' steps: "starting", "ready", or "failed" with an error. */
RECORD(runtime_setup, (TEXT, status), (JSON, error));

RECORD(runtime, (INTEGER, version), (JSON, services), (JSON, control),
       (OBJECT(runtime_setup), setup, .omit_default = true), (BOOL, apps_started, .omit_default = true),
       (JSON, computer_failure), (TEXT, paused_by), (INTEGER, expires_ms, .omit_default = true),
       (BOOL, rescues, .omit_default = true), /* it was kept for its files, so a stop saves those in memory */
       (BOOL, stopping, .omit_default = true), (TEXT, lost));
