#include "front/front.h"

#include "base/file.h"
#include "base/text.h"
#include "front/help.h"
#include "front/output.h"
#include "front/parse.h"
#include "io/loop.h"

#include <fcntl.h>
#include <unistd.h>

static int print_version(void)
{
    AUTO_JSON json_t *version = json_pack("{s:s}", "version", HUTCH_VERSION);
    if (output_is_json())
        return output_json(version);
    puts("hutch " HUTCH_VERSION);
    return 0;
}

static int hand_over(const char *helper, char **argv)
{
    struct error err;
    AUTO_FREE char *relative = xasprintf("libexec/hutch/%s", helper);
    AUTO_FREE char *program = install_path(relative);
    execv(program, argv);
    fail_errno(&err, "cannot run %s", program);
    error_hint(&err, "Hutch's bin and libexec folders must stay side by side");
    return output_failure(&err);
}

static int perform(const struct invocation *invocation, const struct verb *verbs, char **argv)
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
    for (const struct verb *verb = verbs; verb->operation; verb++)
        if (streq(verb->operation, invocation->operation->name))
            return verb->run ? verb->run(invocation->arguments) : hand_over(verb->helper, argv);
    fputs("This program is a part of Hutch, which starts it. Try `hutch --help`.\n", stderr);
    return EXIT_USAGE;
}

int front_main(int argc, char **argv, const struct verb *verbs)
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
    int status = parsed < 0 ? (output_failure(&err), EXIT_USAGE) : perform(&invocation, verbs, argv);
    json_decref(invocation.arguments);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0) {
        perror("hutch: cannot write the result");
        return EXIT_FAILURE;
    }
    return status;
}
