#include "host/repo/aws_cli.h"

#include "host/placement/host_program.h"
#include "lib/base/file.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "model/secret/aws_credentials.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    AT_ONCE = 9,
    CALL_MS = 120000,
    EXIT_NO_PROGRAM = 127
};

/* These say where things are, and not who the user is. */
static const struct {
    const char *name;
    bool is_path;
    const char *in_home; /* the path that stands for it while it is not set */
} carried[] = {
    {"HOME", true},
    {"AWS_CONFIG_FILE", true, ".aws/config"},
    {"AWS_SHARED_CREDENTIALS_FILE", true, ".aws/credentials"},
    {"AWS_CA_BUNDLE", true},
    {"AWS_ENDPOINT_URL"},
    {"AWS_ENDPOINT_URL_STS"},
    {"AWS_ENDPOINT_URL_SSO"},
    {"AWS_ENDPOINT_URL_SSO_OIDC"},
};

/* To be freed; "" if it is not set. */
static char *read_variable(const json_t *earlier, const char *name)
{
    return earlier ? json_to_bytes(json_object_get(earlier, name)) ?: xstrdup("")
                   : xstrdup(getenv(name) ?: "");
}

static char *absolute(const char *path, const char *home)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    if (after_prefix(path, "~/"))
        return xasprintf("%s%s", home, path + 1);
    return *path == '/' || !here ? xstrdup(path) : xasprintf("%s/%s", here, path);
}

/*
 * The CLI is Python, often behind a shell script. These variables make either load code, and one that names a
 * folder above a writable mount is as bad as one within, so none is passed on.
 */
static void keep_code_out(const struct site *site, const char *home, json_t *env)
{
    static const char *const loaders[] = {
        "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONPLATLIBDIR", "PYTHONPYCACHEPREFIX",
        "BASH_ENV",   "LD_*"};
    FOR_EACH(name, loaders)
        json_object_set_new(env, *name, json_null());
    AUTO_FREE char *own_packages = absolute("~/.local/lib", home);
    if (host_program_is_redirectable(site, own_packages))
        json_object_set_new(env, "PYTHONNOUSERSITE", json_string("1"));
}

json_t *aws_cli_environment(const struct site *site, const json_t *earlier, struct error *err)
{
    AUTO_FREE char *home = read_variable(earlier, "HOME");
    AUTO_FREE char *whole_path = read_variable(earlier, "PATH");
    AUTO_FREE char *path = search_path_for(site, whole_path, "aws");
    /* With instance metadata, a profile that lacks credentials would get those of the machine. */
    AUTO_JSON json_t *env =
        json_pack("{s:n, s:s, s:s, s:s, s:o}", "AWS_*", "AWS_EC2_METADATA_DISABLED", "true", "AWS_PAGER", "",
                  "AWS_CLI_AUTO_PROMPT", "off", "PATH", json_bytes(path));
    keep_code_out(site, home, env);
    FOR_EACH(variable, carried) {
        AUTO_FREE char *set = read_variable(earlier, variable->name);
        AUTO_FREE char *usual = variable->in_home ? xasprintf("~/%s", variable->in_home) : NULL;
        const char *given = *set ? set : usual;
        if (!given)
            continue;
        AUTO_FREE char *value = variable->is_path ? absolute(given, home) : xstrdup(given);
        if (variable->is_path && host_program_is_redirectable(site, value)) {
            fail(err, ERR_DENIED, "the agent could change %s, which the host's AWS CLI obeys", value);
            error_hint(err, "point %s outside the writable mounts, which with --direct include the checkout",
                       variable->name);
            return NULL;
        }
        if (*set)
            json_object_set_new(env, variable->name, json_bytes(value));
    }
    return TAKE(env);
}

char **aws_cli_argv(const struct aws_call *call)
{
    AUTO_FREE char *region = call->region ? xasprintf("--region=%s", call->region) : NULL;
    AUTO_STRV char **command = strv_join(ARGV("/usr/bin/env", "aws"), call->words);
    return strv_join((const char *const *)command, ARGV("--profile", call->profile, region));
}

/* Its output goes to memory, where it can wait while we attend to the others. */
struct child {
    pid_t pid;
    int output, errors;
};

static int start(const json_t *env, const struct aws_call *call, struct child *child, struct error *err)
{
    AUTO_STRV char **argv = aws_cli_argv(call);
    *child = (struct child){-1, memfd_create("output", MFD_CLOEXEC), memfd_create("errors", MFD_CLOEXEC)};
    if (child->output < 0 || child->errors < 0)
        return fail_errno(err, "cannot run aws");
    child->pid = process_start(&(struct process){(const char *const *)argv, "/", env},
                               (int[]){-1, child->output, child->errors}, err);
    return child->pid < 0 ? -1 : 0;
}

static int read_back(int fd, struct buf *text, struct error *err)
{
    lseek(fd, 0, SEEK_SET);
    return read_all(fd, "the output of aws", AWS_OUTPUT_MAX, text, err);
}

static int await(struct child *child, struct aws_call *call, struct error *err)
{
    AUTO_FREE char *what =
        xasprintf("aws %s %s for profile \"%s\"", call->words[0], call->words[1], call->profile);
    if (process_wait(child->pid, what, CALL_MS, &call->result.status, err) < 0)
        return -1;
    child->pid = -1;
    if (call->result.status == W_EXITCODE(EXIT_NO_PROGRAM, 0)) {
        fail(err, ERR_NOT_FOUND, "AWS profiles need the AWS CLI, and there is no `aws` on PATH");
        return error_hint(err, "install version 2.9 or later of it");
    }
    return read_back(child->output, &call->result.output, err)
               ?: read_back(child->errors, &call->result.errors, err);
}

static void dispose(struct child *child)
{
    if (child->pid > 0)
        process_kill(child->pid);
    close_fd(&child->output);
    close_fd(&child->errors);
}

int aws_cli_run(const json_t *env, struct aws_call *calls, size_t count, struct error *err)
{
    int result = 0;
    for (size_t first = 0; first < count && result == 0; first += AT_ONCE) {
        struct child children[AT_ONCE];
        size_t started = 0;
        for (; started < MIN(count - first, AT_ONCE) && result == 0; started++)
            result = start(env, &calls[first + started], &children[started], err);
        for (size_t i = 0; i < started; i++) {
            result = result ?: await(&children[i], &calls[first + i], err);
            dispose(&children[i]);
        }
    }
    return result;
}
