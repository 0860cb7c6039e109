/* The `hutch` command: parse, call one keeper, print. Verbs that need large libraries are in helpers. */
#include "host/cli/commands.h"
#include "host/cli/complete.h"
#include "host/cmdline/cmdline.h"
#include "host/repo/verbs.h"
#include "lib/base/text.h"

// clang-format off
static const struct verb verbs[] = {
    {"run", cli_run},
    {"start", cli_start},
    {"exec", cli_exec},
    {"shell", cli_shell},
    {"cp", cli_cp},
    {"ls", cli_ls},
    {"status", cli_status},
    {"logs", cli_logs},
    {"pause", cli_pause},
    {"resume", cli_resume},
    {"stop", cli_stop},
    {"rm", cli_rm},
    {"prune", cli_prune},
    {"renew", cli_renew},
    {"lease_end", cli_lease_end},
    {"doctor", cli_doctor},
    {"browser_start", cli_browser_start},
    {"browser_open", cli_browser_open},
    {"browser_list", cli_browser_list},
    {"browser_stop", cli_browser_stop},
    {"ide_start", cli_ide_start},
    {"ide_open", cli_ide_open},
    {"ide_list", cli_ide_list},
    {"ide_stop", cli_ide_stop},
    {"port", cli_port},
    {"desktop_start", cli_desktop_start},
    {"desktop_open", cli_desktop_open},
    {"desktop_list", cli_desktop_list},
    {"desktop_stop", cli_desktop_stop},
    {"profile_ls", cli_profile_ls},
    {"profile_rm", cli_profile_rm},
    {"net_allow", cli_net_allow},
    {"net_deny", cli_net_deny},
    {"net_rm", cli_net_rm},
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
