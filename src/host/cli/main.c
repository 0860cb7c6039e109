/* The `hutch` command: parse, call one keeper, print. Verbs that need large libraries are in helpers. */
#include "host/cli/commands.h"
#include "host/repo/verbs.h"
#include "lib/base/text.h"

// clang-format off
static const struct verb verbs[] = {
    {"run", cli_run},
    {"start", cli_start},
    {"exec", cli_exec},
    {"shell", cli_shell},
    {"cp", cli_cp},
    {"ls", .run_for = cli_list, NULL},
    {"status", cli_status},
    {"logs", cli_logs},
    {"pause", .run_for = cli_pause_or_resume, "pause"},
    {"resume", .run_for = cli_pause_or_resume, "resume"},
    {"stop", cli_stop},
    {"rm", cli_rm},
    {"prune", cli_prune},
    {"renew", cli_renew},
    {"lease_end", cli_lease_end},
    {"doctor", cli_doctor},
    {"browser_start", .run_for = cli_start_service, "browser"},
    {"browser_open", .run_for = cli_open, "browser"},
    {"browser_list", .run_for = cli_list, "browser"},
    {"browser_stop", .run_for = cli_stop_service, "browser"},
    {"ide_start", .run_for = cli_start_service, "ide"},
    {"ide_open", .run_for = cli_open, "ide"},
    {"ide_list", .run_for = cli_list, "ide"},
    {"ide_stop", .run_for = cli_stop_service, "ide"},
    {"port", cli_port},
    {"desktop_start", .run_for = cli_start_service, "desktop"},
    {"desktop_open", .run_for = cli_open, "desktop"},
    {"desktop_list", .run_for = cli_list, "desktop"},
    {"desktop_stop", .run_for = cli_stop_service, "desktop"},
    {"profile_ls", cli_profile_ls},
    {"profile_rm", cli_profile_rm},
    {"net_allow", .run_for = cli_net_change, "net_allow"},
    {"net_deny", .run_for = cli_net_change, "net_deny"},
    {"net_rm", .run_for = cli_net_change, "net_rm"},
    {"net_ls", cli_net_ls},
    {"net_log", cli_net_log},
    {"secret_set", cli_secret_set},
    {"secret_ls", cli_secret_ls},
    {"secret_rm", cli_secret_rm},
    {"repo_setup", repo_setup},
    {"repo_run", repo_run},
    {"repo_token", repo_token},
    {"repo_serve", cli_repo_serve},
    {"repo_refresh", repo_refresh},
    {"repo_status", repo_status},
    {"repo_remove", repo_remove},
    {"screenshot", cli_screenshot},
    {"control", cli_control},
    {"call", cli_call},
    {"tools", cli_tools},
    {"mcp", cli_mcp},
    {"probe", cli_probe},
    {"image_build", .helper = "hutch-image"},
    {"image_pull", .helper = "hutch-image"},
    {"image_import", .helper = "hutch-image"},
    {"image_export", .helper = "hutch-image"},
    {"image_ls", .helper = "hutch-image"},
    {"image_rm", .helper = "hutch-image"},
    {"snapshot", .helper = "hutch-image"},
    {"fork", .helper = "hutch-image"},
    {"serve", .helper = "hutch-serve"},
    {0},
};
// clang-format on

int main(int argc, char **argv)
{
    if (argc > 1 && streq(argv[1], COMPLETE_OPTION))
        return cli_complete(argv + 2);
    return cmdline_main(argc, argv, verbs);
}
