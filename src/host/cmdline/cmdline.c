#include "host/cmdline/cmdline.h"

#include "host/cmdline/help.h"
#include "host/cmdline/output.h"
#include "host/cmdline/parse.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/io/loop.h"

#include <fcntl.h>
#include <unistd.h>

static int print_version(void)
{
    AUTO_JSON json_t *version = json_pack("{s:s}", "version", HUTCH_VERSION);
    output_text("hutch " HUTCH_VERSION "\n");
    return output_result(version);
}

static int hand_over(const char *helper, char **argv, struct error *err)
{
    AUTO_FREE char *relative = xasprintf("libexec/hutch/%s", helper);
    AUTO_FREE char *program = install_path(relative);
    execv(program, argv);
    fail_errno(err, "cannot run %s", program);
    return error_hint(err, "Hutch's bin and libexec folders must stay side by side");
}

static int perform(const struct invocation *invocation, const struct verb *verbs, char **argv,
                   struct error *err)
{
    if (invocation->version)
        return print_version();
    if (!invocation->operation && invocation->json && !invocation->help) {
        fail(err, ERR_INVALID_ARGUMENT, "no command was given");
        return error_hint(err, "`hutch --help` lists the commands");
    }
    if (!invocation->operation) {
        help_overview(invocation->help ? stdout : stderr, invocation->family);
        return invocation->help ? 0 : EXIT_USAGE;
    }
    if (invocation->help) {
        help_command(stdout, invocation->operation);
        return 0;
    }
    for (const struct verb *verb = verbs; verb->operation; verb++) {
        if (!streq(verb->operation, invocation->operation->name))
            continue;
        if (!verb->many_descriptors)
            loop_accept_any_file();
        if (verb->run_for)
            return verb->run_for(verb->word, invocation->arguments, err);
        return verb->run ? verb->run(invocation->arguments, err) : hand_over(verb->helper, argv, err);
    }
    fputs("This program is a part of Hutch, which starts it. Try `hutch --help`.\n", stderr);
    return EXIT_USAGE;
}

/* From the start of the file, which a helper reads again. */
static int read_request(struct invocation *invocation, struct error *err)
{
    lseek(STDIN_FILENO, 0, SEEK_SET);
    *invocation = (struct invocation){.arguments = json_loadf(stdin, JSON_ALLOW_NUL, NULL), .json = true};
    invocation->operation = operation_find(json_get_string(invocation->arguments, "op", ""));
    if (!invocation->operation)
        return fail(err, ERR_INVALID_ARGUMENT, CMDLINE_PERFORM " is for `hutch serve`");
    json_object_del(invocation->arguments, "op");
    return operation_validate(invocation->operation, invocation->arguments, err);
}

int cmdline_main(int argc, char **argv, const struct verb *verbs)
{
    /* If the caller closed one of these, a socket would take its number and receive our output. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return EXIT_FAILURE;

    struct invocation invocation;
    struct error err;
    int parsed = argc == 2 && streq(argv[1], CMDLINE_PERFORM)
                     ? read_request(&invocation, &err)
                     : parse_command_line(argv + (argc > 0), &invocation, &err);
    if (invocation.json)
        output_use_json();
    int status = parsed < 0 ? (output_failure(&err), EXIT_USAGE) : perform(&invocation, verbs, argv, &err);
    if (status < 0)
        status = output_failure(&err);
    json_decref(invocation.arguments);
    return output_check_written() < 0 && status == 0 ? EXIT_FAILURE : status;
}
