#include "guest/program.h"

#include "base/inside.h"
#include "base/text.h"

#include <unistd.h>

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static const struct user {
    const char *name, *id, *home;
    bool is_root;
} users[] = {
    {"agent", "1000", "/home/agent", false},
    {"root", "0", "/root", true},
};

static json_t *shared_env;

static int find_user(const json_t *value, const struct user **found, struct error *err)
{
    if (streq(json_string_value(value) ?: "", SERVICE_USER))
        value = NULL;
    AUTO_FREE char *name = json_is_integer(value)          ? xasprintf("%lld", json_integer_value(value))
                           : !value || json_is_null(value) ? xstrdup(users[0].name)
                                                           : json_to_bytes(value);
    FOR_EACH(user, users)
        if (name && (streq(name, user->name) || streq(name, user->id))) {
            *found = user;
            return 0;
        }
    fail(err, ERR_INVALID_ARGUMENT, "commands cannot run as the user \"%s\"", name ?: "");
    return error_hint(err, "choose agent or root");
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

static json_t *base_env(const struct user *user)
{
    json_t *env =
        json_pack("{s:s, s:s, s:s, s:s, s:s+, s:s, s:s}", "HOME", user->home, "USER", user->name, "LOGNAME",
                  user->name, "SHELL", best_shell(), "PATH", user->home, "/.local/bin:" SYSTEM_PATH, "LANG",
                  "C.UTF-8", "XDG_RUNTIME_DIR", "/run/user/1000");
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
    AUTO_JSON json_t *env = base_env(&users[0]);
    return json_to_bytes(json_object_get(env, "PATH"));
}

char *workspace_path(const json_t *value)
{
    AUTO_FREE char *path = json_to_bytes(value);
    if (!path || !*path)
        return NULL;
    return *path == '/' ? TAKE(path) : xasprintf(WORKSPACE "/%s", path);
}

int program_parse(struct program *program, const json_t *request, struct error *err)
{
    AUTO_JSON json_t *argv = json_copy(json_object_get(request, "argv"));
    if (json_get_bool(request, "shell"))
        json_array_insert_new(argv, 0, json_string(best_shell()));
    *program = (struct program){.argv = json_to_strv(argv)};
    if (!program->argv || !program->argv[0])
        return fail(err, ERR_INVALID_ARGUMENT,
                    "argv must be a list of one or more strings with no NUL in them");

    const json_t *cwd = json_object_get(request, "cwd");
    program->cwd = cwd && !json_is_null(cwd) ? workspace_path(cwd) : xstrdup(WORKSPACE);
    if (!program->cwd)
        return fail(err, ERR_INVALID_ARGUMENT, "the working directory must be a path");

    const struct user *user = users;
    json_t *own_env = json_object_get(request, "env");
    if (find_user(json_object_get(request, "user"), &user, err) < 0 || check_env(own_env, err) < 0)
        return -1;
    AUTO_JSON json_t *env = base_env(user);
    if (json_is_object(json_object_get(request, "tty")) && !json_object_get(env, "TERM"))
        json_object_set_new(env, "TERM", json_string("xterm-256color"));
    json_object_update(env, own_env);
    program->env = env_to_strv(env);
    program->confinement =
        (struct confinement){.as_root = user->is_root, .nested = json_get_bool(request, "nested")};
    return 0;
}

int program_user_is_root(const json_t *request, bool *is_root, struct error *err)
{
    const struct user *user;
    if (find_user(json_object_get(request, "user"), &user, err) < 0)
        return -1;
    *is_root = user->is_root;
    return 0;
}

void program_clear(struct program *program)
{
    strv_free(program->argv);
    strv_free(program->env);
    free(program->cwd);
    *program = (struct program){0};
}
