/* The coding agents of share/hutch/repo/agents.json, and `hutch repo run`. */
#include "host/cmdline/output.h"
#include "host/cmdline/session.h"
#include "host/repo/inside.h"
#include "host/repo/install.h"
#include "host/repo/part.h"
#include "host/repo/tree.h"
#include "host/repo/verbs.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/arguments.h"
#include "model/placement.h"

#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

enum {
    AGENTS_VERSION = 1,
    FIND_MS = 60000,
    EXIT_MISSING = 127,
};

// clang-format off
RECORD(agent,
    (TEXT, program),                       /* without it, the shell */
    (TEXT, package, .otherwise_text = ""), /* on npm */
    (JSON, secrets),                       /* to grant */
    (TEXT, prepare),                       /* a script of agents/, run in the shell that then becomes the agent */
    (JSON, env_when_lent));                /* for the host's install, which cannot update itself */
// clang-format on

static int load_agent(const char *name, struct agent *agent, struct error *err)
{
    AUTO_FREE char *path = install_path("share/hutch/repo/agents.json");
    AUTO_JSON json_t *file = NULL;
    if (json_read_file(AT_FDCWD, path, AGENTS_VERSION, &file, err) < 0)
        return -1;
    AUTO_BUF struct buf known = {0};
    const char *key;
    json_t *json;
    json_object_foreach(json_object_get(file, "agents"), key, json) {
        if (streq(key, name))
            return record_read(&agent_record, json, agent, err);
        buf_printf(&known, "%s%s", known.length ? ", " : "", key);
    }
    fail(err, ERR_INVALID_ARGUMENT, "there is no agent \"%.100s\"", name);
    return error_hint(err, "--agent and HUTCH_AGENT take one of: %s", buf_text(&known));
}

static int sandbox_has(struct mux *keeper, const char *program, bool *has, struct error *err)
{
    AUTO_FREE char *answer = NULL;
    if (inside_script(keeper, ARGV("agent-find.sh"), ARGV(program), FIND_MS, &answer, err) < 0)
        return -1;
    *has = answer && streq(answer, "yes");
    return 0;
}

static int not_installed(const struct repo *repo, const struct agent *agent, struct error *err)
{
    fail(err, ERR_NOT_FOUND, "%s is neither in the sandbox nor on your PATH", agent->program);
    return error_hint(err,
                      "run `npm install -g %s`, or for this sandbox alone: hutch exec %s -- npm install -g "
                      "--prefix /home/agent/.local %s",
                      agent->package, repo->sandbox, agent->package);
}

/*
 * An image's own node comes first, as the host's may need libraries that the image lacks. And the system's
 * must not move its whole folder to the front of PATH.
 */
static int lend_node(const struct site *site, struct mux *keeper, const char *on_host, char **node,
                     struct error *err)
{
    AUTO_FREE char *wanted = install_node(on_host);
    AUTO_FREE char *real = wanted ? realpath(wanted, NULL) : NULL;
    bool has_own = false;
    if (!real)
        return 0;
    if ((runs_an_image(site) || after_prefix(real, "/usr/")) &&
        sandbox_has(keeper, "node", &has_own, err) < 0)
        return -1;
    return has_own ? 0 : install_lend(site, wanted, node, err);
}

/* *program, and *node if the host's is needed, are what to run inside. The shell has neither. */
static int provide(const struct repo *repo, const struct agent *agent, struct mux *keeper, json_t *env,
                   char **program, char **node, struct error *err)
{
    const char *name = agent->program;
    bool has_own = false;
    if (!name)
        return 0;
    if (sandbox_has(keeper, name, &has_own, err) < 0)
        return -1;
    if (has_own) {
        *program = xstrdup(name);
        return 0;
    }
    AUTO_FREE char *on_host = process_locate(name);
    if (!on_host)
        return not_installed(repo, agent, err);
    json_object_update(env, agent->env_when_lent);
    AUTO_SITE struct site site = SITE_INIT;
    if (site_read(&site, repo->sandbox, err) < 0 || install_lend(&site, on_host, program, err) < 0)
        return -1;
    return lend_node(&site, keeper, on_host, node, err);
}

/*
 * Makes the agent available in the running sandbox. Gives the command that runs it from the top of the
 * repository, and adds to `env`. ERR_NOT_FOUND means that it is installed nowhere.
 */
static json_t *agent_command(const struct repo *repo, struct mux *keeper, json_t *env, struct error *err)
{
    AUTO_RECORD struct agent agent = {0};
    if (load_agent(repo->settings->agent, &agent, err) < 0)
        return NULL;
    AUTO_FREE char *prepare_path =
        agent.prepare ? xasprintf("share/hutch/repo/agents/%s", agent.prepare) : NULL;
    AUTO_BUF struct buf launcher = {0};
    AUTO_BUF struct buf preparation = {0};
    AUTO_FREE char *program = NULL;
    AUTO_FREE char *node = NULL;
    if (install_read("share/hutch/repo/agent-run.sh", &launcher, err) < 0 ||
        (prepare_path && install_read(prepare_path, &preparation, err) < 0) ||
        provide(repo, &agent, keeper, env, &program, &node, err) < 0)
        return NULL;
    return json_pack("[s, s, o, s, o, o, o, o]", "/bin/sh", "-c", json_text(buf_text(&launcher)), "hutch",
                     json_bytes(repo->prefix), json_text(buf_text(&preparation)),
                     json_bytes(node ? dirname(node) : ""), json_bytes(program ?: ""));
}

/* One that the user granted as well is listed twice, and so stays. */
static void withdraw_secrets(const char *name, json_t *granted)
{
    AUTO_RECORD struct agent agent = {0};
    load_agent(name, &agent, IGNORE_ERROR);
    size_t index;
    json_t *id;
    json_array_foreach(agent.secrets, index, id) {
        size_t at = 0;
        while (at < json_array_size(granted) && !json_equal(json_array_get(granted, at), id))
            at++;
        json_array_remove(granted, at);
    }
}

/* The keys that a sandbox may use are fixed when it is made, and so its agent is too. */
static int plan_agent(struct repo *repo, struct plan *plan, struct error *err)
{
    AUTO_RECORD struct agent agent = {0};
    const char *name = repo->settings->agent, *earlier = plan->earlier ? plan->earlier->agent : name;
    if (load_agent(name, &agent, err) < 0)
        return -1;
    if (!streq(name, earlier)) {
        fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" was made for the agent %s, and %s needs a new one",
             repo->sandbox, earlier, name);
        return error_hint(err, "repeat the command with --replace");
    }
    if (plan->kept && (!plan->args.agent || (plan->replaced && streq(name, plan->replaced->agent))))
        return 0;
    if (plan->replaced)
        withdraw_secrets(plan->replaced->agent, json_object_get(plan->kept, "secrets"));
    json_array_extend(plan->secrets, agent.secrets);
    return 0;
}

/* Only a warning, as the agent may yet be installed, here or in the sandbox that now exists. */
static int warn_if_missing(struct repo *repo, struct mux *keeper, struct error *err)
{
    AUTO_JSON json_t *env = json_object();
    struct error why;
    AUTO_JSON json_t *command = agent_command(repo, keeper, env, &why);
    if (command)
        return 0;
    AUTO_FREE char *text = xasprintf("warning: %s%s%s", why.message, *why.hint ? "\nhint: " : "", why.hint);
    output_note(text);
    return 0;
}

const struct repo_part repo_agent_part = {.plan = plan_agent, .apply = warn_if_missing};

static int run_agent(const struct repo *repo, struct mux *keeper, const char *const *words)
{
    struct error err;
    AUTO_JSON json_t *env = json_object();
    AUTO_JSON json_t *argv = agent_command(repo, keeper, env, &err);
    if (!argv) {
        int status = session_failure(&err);
        return err.code == ERR_NOT_FOUND ? EXIT_MISSING : status;
    }
    FOR_EACH_STRING(word, words)
        json_array_append_new(argv, json_bytes(*word));
    AUTO_FREE char *top = repo_inside(repo);
    bool tty = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !output_is_json();
    AUTO_JSON json_t *request = json_pack("{s:s, s:O, s:o, s:O, s:b}", "name", repo->sandbox, "argv", argv,
                                          "cwd", json_bytes(top), "env", env, "tty", tty);
    return session_run(keeper, request);
}

int repo_run(json_t *arguments, struct error *err)
{
    AUTO_REPO struct repo repo = {0};
    struct sandbox sandbox;
    if (repo_open_ready(&repo, err) < 0 || (repo_is_direct(&repo) && direct_check_mounted(&repo, err) < 0) ||
        repo_reach(&repo, &sandbox, err) < 0)
        return session_failure(err);
    RECORD_FROM(args_repo_run, args, arguments);
    int status = run_agent(&repo, sandbox.keeper, args.argv);
    sandbox_release(&sandbox);
    return status;
}
