/* The last part of every command that starts a sandbox or a service in one. */
#pragma once

#include "host/sandbox/sandbox.h"

/*
 * Sends `request`, which it steals, and waits as long as the sandbox's kits and apps may take. Ctrl-C during
 * a kit's step stops the sandbox, and is a failure with the errnum EINTR.
 */
json_t *starting_await(const struct sandbox *sandbox, json_t *request, struct error *err);
/*
 * Does that for `operation`, and prints the status or the failure. It releases the sandbox, and removes a new
 * one that did not come up. Returns the exit status.
 */
int starting_finish(struct sandbox *sandbox, const char *operation, json_t *arguments);
/* Passes on HUTCH_CHROMIUM, which a keeper cannot see. */
void starting_add_browser_program(json_t *arguments);
