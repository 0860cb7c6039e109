#include "inside/guest/process/program.h"

#include "inside/guest/adopted.h"
#include "inside/isolation/adoption.h"
#include "lib/base/process.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "lib/base/variables.h"
#include "lib/filetree/tree.h"

#include <unistd.h>

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

struct user {
    const char *name, *home;
    struct confinement confinement;
};

static json_t *shared_env;

static struct user usual_user(void)
{
    return (struct user){adopted() ? adopted()->user : "agent", tree_places.home};
}

static struct user service_user(void)
{
    if (adopted() && adopted()->service_home)
        return (struct user){SERVICE_NAME, adopted()->service_home, {.demoted = true}};
    return usual_user();
}

const char *program_service_home(void)
{
    return service_user().home;
}

/* In an adopted place, `agent` stands for its own user, who is also the only root that there can be. */
static int find_user(const char *name, struct user *user, struct error *err)
{
    name = name ?: "agent";
    bool is_root = streq(name, "root") || streq(name, "0");
    *user = usual_user();
    if (streq(name, SERVICE_USER)) {
        *user = service_user();
    } else if (is_root && !adopted()) {
        *user = (struct user){"root", "/root", {.as_root = true}};
    } else if (is_root ? geteuid() != 0
                       : !streq(name, "agent") && !streq(name, "1000") && !streq(name, user->name)) {
        fail(err, ERR_INVALID_ARGUMENT, "commands cannot run as the user \"%s\"", name);
        return adopted() ? error_hint(err, "here they run only as %s: leave the user out", user->name)
                         : error_hint(err, "choose agent or root");
    }
    return 0;
}

static int check_env(json_t *env, struct error *err)
{
    if (env && !json_is_null(env) && !json_is_object(env))
        return fail(err, ERR_INVALID_ARGUMENT, "env must be an object of names and values");
    for (void *item = json_object_iter(env); item; item = json_object_iter_next(env, item)) {
        const char *name = json_object_iter_key(item);
        AUTO_FREE char *value = json_to_bytes(json_object_iter_value(item));
        if (!*name || strchr(name, '='))
            return fail(err, ERR_INVALID_ARGUMENT, "\"%s\" cannot be the name of a variable", name);
        if (!value)
            return fail(err, ERR_INVALID_ARGUMENT, "the variable %s must be a string with no NUL in it",
                        name);
    }
    return 0;
}

static const char *best_shell(void)
{
    return access("/bin/bash", F_OK) == 0 ? "/bin/bash" : "/bin/sh";
}

/* Lays the place's own variables over ours. Those that name its user's things are of no use to another. */
static void add_adopted_env(json_t *env, const struct user *user)
{
    static const char *const personal[] = {
        "USER",           "LOGNAME",       "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME",
        "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",  "TMPDIR"};
    AUTO_JSON json_t *own = json_copy(adopted()->env);
    json_object_del(own, "HOME");
    FOR_EACH(name, personal)
        if (user->confinement.demoted)
            json_object_del(own, *name);
    if (adopted()->service_home && !user->confinement.demoted)
        json_object_del(env, "XDG_RUNTIME_DIR");
    json_object_update(env, own);
}

static json_t *base_env(const struct user *user)
{
    json_t *env = json_pack(
        "{s:o, s:o, s:o, s:s, s:o, s:s, s:s}", "HOME", json_bytes(user->home), "USER", json_bytes(user->name),
        "LOGNAME", json_bytes(user->name), "SHELL", best_shell(), "PATH",
        adopted() ? json_string(SYSTEM_PATH) : json_sprintf("%s/.local/bin:" SYSTEM_PATH, user->home), "LANG",
        "C.UTF-8", "XDG_RUNTIME_DIR", adopted() ? SERVICE_RUNTIME : "/run/user/1000");
    if (adopted())
        add_adopted_env(env, user);
    json_object_update(env, shared_env);
    return env;
}

static char **env_to_strv(json_t *env)
{
    char **vector = xcalloc(json_object_size(env) + 1, sizeof(char *)), **next = vector;
    for (void *item = json_object_iter(env); item; item = json_object_iter_next(env, item)) {
        AUTO_JSON json_t *pair = json_pack("s++", json_object_iter_key(item), "=",
                                           json_string_value(json_object_iter_value(item)));
        *next++ = json_to_bytes(pair);
    }
    return vector;
}

int program_set_shared_env(json_t *env, struct error *err)
{
    if (check_env(env, err) < 0)
        return -1;
    json_decref(shared_env);
    shared_env = json_incref(env);
    return 0;
}

char *program_search_path(void)
{
    struct user user = usual_user();
    AUTO_JSON json_t *env = base_env(&user);
    return json_to_bytes(json_object_get(env, "PATH"));
}

char *workspace_path(const char *path)
{
    if (!path || !*path)
        return NULL;
    return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", tree_places.workspace, path);
}

int program_parse(struct program *program, const json_t *request, enum program_kind kind, struct error *err)
{
    AUTO_RECORD struct guest_program given;
    int status = record_read(&guest_program_record, request, &given, err);
    program->argv = strv_join(ARGV(given.shell ? best_shell() : NULL), given.argv);
    if (!given.argv || !program->argv[0])
        return fail(err, ERR_INVALID_ARGUMENT,
                    "argv must be a list of one or more strings with no NUL in them");

    struct user user;
    if (status < 0 || find_user(given.user ?: kind == PROGRAM_SERVICE ? SERVICE_USER : NULL, &user, err) < 0)
        return -1;
    program->cwd = workspace_path(given.cwd ?: user.confinement.demoted ? user.home : tree_places.workspace);
    if (!program->cwd)
        return fail(err, ERR_INVALID_ARGUMENT, "the working directory must be a path");

    if (check_env(given.env, err) < 0 || variables_check_size(given.env, err) < 0)
        return -1;
    AUTO_JSON json_t *env = base_env(&user);
    if (kind == PROGRAM_ON_TERMINAL)
        json_object_update_missing_new(env, json_pack("{s:s}", "TERM", "xterm-256color"));
    json_object_update(env, given.env);
    program->env = env_to_strv(env);
    program->confinement = user.confinement;
    program->confinement.nested = given.nested;
    program->is_service = kind == PROGRAM_SERVICE || streq(given.user ?: "", SERVICE_USER);
    program->on_terminal = kind == PROGRAM_ON_TERMINAL;
    return 0;
}

int program_find_user(const char *name, struct confinement *confinement, struct error *err)
{
    struct user user;
    int status = find_user(name, &user, err);
    *confinement = user.confinement;
    return status;
}

void program_clear(struct program *program)
{
    strv_free(program->argv);
    strv_free(program->env);
    free(program->cwd);
    *program = (struct program){0};
}
