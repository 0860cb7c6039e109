/* The CLI's verbs. Each takes valid arguments, prints its result, and returns the exit status. */
#pragma once

#include "model/arguments.h"
#include "model/operations/operations.h"

int cli_run(json_t *arguments);
int cli_exec(json_t *arguments);
int cli_shell(json_t *arguments);
int cli_cp(json_t *arguments);
int cli_start(json_t *arguments);
int cli_status(json_t *arguments);
int cli_logs(json_t *arguments);
int cli_stop(json_t *arguments);
int cli_repo_serve(json_t *arguments);
int cli_rm(json_t *arguments);
int cli_renew(json_t *arguments);
int cli_lease_end(json_t *arguments);
int cli_prune(json_t *arguments);
int cli_port(json_t *arguments);
int cli_profile_ls(json_t *arguments);
int cli_profile_rm(json_t *arguments);
int cli_secret_set(json_t *arguments);
int cli_secret_ls(json_t *arguments);
int cli_secret_rm(json_t *arguments);
int cli_net_ls(json_t *arguments);
int cli_net_log(json_t *arguments);
int cli_screenshot(json_t *arguments);
int cli_control(json_t *arguments);
int cli_call(json_t *arguments);
int cli_tools(json_t *arguments);
int cli_mcp(json_t *arguments);
int cli_probe(json_t *arguments);
int cli_doctor(json_t *arguments);

/* `service` is browser, desktop or ide. A list takes NULL too, for all sandboxes. */
int cli_start_service(const char *service, json_t *arguments);
int cli_list(const char *service, json_t *arguments);
int cli_open(const char *service, json_t *arguments);
int cli_stop_service(const char *service, json_t *arguments);
/* `action` is allow, deny or rm. */
int cli_net_change(const char *action, json_t *arguments);
int cli_pause_or_resume(const char *operation, json_t *arguments);
