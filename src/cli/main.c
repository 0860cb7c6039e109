/* The `hutch` command: parse, call one keeper, print. */
#include "base/text.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/output.h"
#include "cli/parse.h"
#include "io/loop.h"

#include <fcntl.h>
#include <unistd.h>

// clang-format off
static const struct {
    const char *operation;
    int (*run)(json_t *arguments);
} verbs[] = {
    {"run", cli_run},
    {"start", cli_start},
    {"exec", cli_exec},
    {"shell", cli_shell},
    {"cp", cli_cp},
    {"ls", cli_ls},
    {"status", cli_status},
    {"logs", cli_logs},
    {"stop", cli_stop},
    {"rm", cli_rm},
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
    {"screenshot", cli_screenshot},
    {"control", cli_control},
    {"call", cli_call},
    {"tools", cli_tools},
    {"mcp", cli_mcp},
    {"probe", cli_probe},
};
// clang-format on

static int print_version(void)
{
    AUTO_JSON json_t *version = json_pack("{s:s}", "version", HUTCH_VERSION);
    if (output_is_json())
        return output_json(version);
    puts("hutch " HUTCH_VERSION);
    return 0;
}

static int perform(const struct invocation *invocation)
{
    if (invocation->version)
        return print_version();
    if (!invocation->operation && invocation->json && !invocation->help) {
        struct error err;
        fail(&err, ERR_INVALID_ARGUMENT, "no command was given");
        error_hint(&err, "`hutch --help` lists the commands");
        return output_failure(&err);
    }
    if (!invocation->operation) {
        help_overview(invocation->help ? stdout : stderr, invocation->family);
        return invocation->help ? 0 : EXIT_USAGE;
    }
    if (invocation->help) {
        help_command(stdout, invocation->operation);
        return 0;
    }
    loop_accept_any_file();
    FOR_EACH(verb, verbs)
        if (streq(verb->operation, invocation->operation->name))
            return verb->run(invocation->arguments);
    abort();
}

int main(int argc, char **argv)
{
    /* If the caller closed one of these, a socket would take its number and receive our output. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return EXIT_FAILURE;

    struct invocation invocation;
    struct error err;
    int parsed = parse_command_line(argv + (argc > 0), &invocation, &err);
    if (invocation.json)
        output_use_json();
    int status = parsed < 0 ? (output_failure(&err), EXIT_USAGE) : perform(&invocation);
    json_decref(invocation.arguments);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0) {
        perror("hutch: cannot write the result");
        return EXIT_FAILURE;
    }
    return status;
}
