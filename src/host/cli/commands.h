/* The CLI's verbs. */
#pragma once

#include "host/cmdline/cmdline.h"
#include "model/arguments.h"
#include "model/operations/operations.h"

verb_fn cli_run, cli_exec, cli_shell, cli_cp, cli_logs, cli_repo_serve;
verb_fn cli_start, cli_status, cli_stop, cli_rm, cli_renew, cli_lease_end, cli_prune, cli_doctor;
verb_fn cli_port, cli_screenshot, cli_control, cli_call, cli_tools, cli_mcp, cli_probe;
verb_fn cli_profile_ls, cli_profile_rm, cli_secret_set, cli_secret_ls, cli_secret_rm, cli_net_ls, cli_net_log;

/* The word is browser, desktop or ide. A list takes NULL too, for all sandboxes. */
verb_for_fn cli_start_service, cli_list, cli_open, cli_stop_service;
/* The word is the operation. */
verb_for_fn cli_net_change, cli_pause_or_resume;

#define COMPLETE_OPTION "--complete"

/*
 * `words` follow the program's name, and the last is the one being typed. Prints each word that may take
 * its place on a line, with a tab and a description if it has one, and the line ":files" if a path may.
 */
int cli_complete(char *const *words);
