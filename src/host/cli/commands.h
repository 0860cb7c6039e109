/* The CLI's verbs. Each takes valid arguments, prints its result, and returns the exit status. */
#pragma once

#include "model/operations/operations.h"

int cli_run(json_t *arguments);
int cli_exec(json_t *arguments);
int cli_shell(json_t *arguments);
int cli_cp(json_t *arguments);
int cli_start(json_t *arguments);
int cli_ls(json_t *arguments);
int cli_status(json_t *arguments);
int cli_logs(json_t *arguments);
int cli_pause(json_t *arguments);
int cli_resume(json_t *arguments);
int cli_stop(json_t *arguments);
int cli_repo_serve(json_t *arguments);
int cli_rm(json_t *arguments);
int cli_renew(json_t *arguments);
int cli_lease_end(json_t *arguments);
int cli_prune(json_t *arguments);
int cli_browser_start(json_t *arguments);
int cli_browser_list(json_t *arguments);
int cli_browser_stop(json_t *arguments);
int cli_ide_start(json_t *arguments);
int cli_ide_list(json_t *arguments);
int cli_ide_stop(json_t *arguments);
int cli_port(json_t *arguments);
int cli_profile_ls(json_t *arguments);
int cli_profile_rm(json_t *arguments);
int cli_secret_set(json_t *arguments);
int cli_secret_ls(json_t *arguments);
int cli_secret_rm(json_t *arguments);
int cli_browser_open(json_t *arguments);
int cli_desktop_start(json_t *arguments);
int cli_desktop_list(json_t *arguments);
int cli_desktop_stop(json_t *arguments);
int cli_desktop_open(json_t *arguments);
int cli_ide_open(json_t *arguments);
int cli_net_allow(json_t *arguments);
int cli_net_deny(json_t *arguments);
int cli_net_rm(json_t *arguments);
int cli_net_ls(json_t *arguments);
int cli_net_log(json_t *arguments);
int cli_screenshot(json_t *arguments);
int cli_control(json_t *arguments);
int cli_call(json_t *arguments);
int cli_tools(json_t *arguments);
int cli_mcp(json_t *arguments);
int cli_probe(json_t *arguments);
int cli_doctor(json_t *arguments);
