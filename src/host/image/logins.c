#include "host/image/logins.h"

#include "host/image/settings.h"
#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/record.h"
#include "lib/base/text.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    HELPER_MS = 120000, /* it may be asking for a passphrase */
    HELPER_ANSWER_MAX = 1 << 20
};

RECORD(helper_login, (TEXT, Username, .otherwise_text = ""), (TEXT, Secret));
/* Both tables are by server. */
RECORD(login_file, (JSON, auths), (JSON, credHelpers), (TEXT, credsStore, .otherwise_text = ""));
RECORD(stored_login, (TEXT, identitytoken, .otherwise_text = ""), (TEXT, auth, .otherwise_text = ""),
       (TEXT, username, .otherwise_text = ""), (TEXT, password, .otherwise_text = ""));

/* Runs `PROGRAM get`, which reads a server's name and prints its login. */
static int run_helper(const char *program, const char *server, struct buf *answer, int *status,
                      struct error *err)
{
    AUTO_FD int input = memfd_create("server", MFD_CLOEXEC);
    AUTO_FD int output = memfd_create("login", MFD_CLOEXEC);
    if (input < 0 || output < 0 || pwrite(input, server, strlen(server), 0) < 0)
        return fail_errno(err, "cannot prepare to run %s", program);
    pid_t pid =
        process_start(&(struct process){ARGV(program, "get")}, (int[]){input, output, STDERR_FILENO}, err);
    if (pid < 0)
        return -1;
    if (process_wait(pid, program, HELPER_MS, status, err) < 0) {
        process_kill(pid);
        return -1;
    }
    lseek(output, 0, SEEK_SET);
    return read_all(output, program, HELPER_ANSWER_MAX, answer, err);
}

static int ask_helper(const char *helper, const char *server, struct login *login, struct error *err)
{
    if (strchr(helper, '/'))
        return fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is not the name of a credential helper", helper);
    AUTO_FREE char *program = xasprintf("docker-credential-%s", helper);
    AUTO_BUF struct buf answer = {0};
    int status = 0;
    if (run_helper(program, server, &answer, &status, err) < 0)
        return -1;
    if (status != 0) {
        if (strstr(buf_text(&answer), "credentials not found"))
            return 0;
        AUTO_FREE char *ending = describe_wait_status(status);
        return fail(err, ERR_UNAVAILABLE, "%s %s", program, ending);
    }
    AUTO_JSON json_t *json = json_loads(buf_text(&answer), 0, NULL);
    RECORD_FROM(helper_login, found, json);
    if (!found.Secret)
        return fail(err, ERR_UNAVAILABLE, "%s did not print a login", program);
    if (*found.Secret)
        *login = (struct login){streq(found.Username, "<token>") ? NULL : xstrdup(found.Username),
                                xstrdup(found.Secret), TAKE(program)};
    return 0;
}

static int read_entry(const json_t *json, const char *path, struct login *login, struct error *err)
{
    RECORD_FROM(stored_login, entry, json);
    if (*entry.identitytoken) {
        *login = (struct login){NULL, xstrdup(entry.identitytoken), xstrdup(path)};
    } else if (*entry.auth) {
        AUTO_BUF struct buf decoded = {0};
        base64_append_decoded(&decoded, entry.auth, strlen(entry.auth));
        const char *pair = buf_text(&decoded), *colon = strchr(pair, ':');
        if (!colon)
            return fail(err, ERR_INVALID_ARGUMENT, "the login in %s is not USER:PASSWORD in base64", path);
        *login = (struct login){xstrndup(pair, (size_t)(colon - pair)), xstrdup(colon + 1), xstrdup(path)};
    } else if (*entry.password) {
        *login = (struct login){xstrdup(entry.username), xstrdup(entry.password), xstrdup(path)};
    }
    return 0;
}

/* The key that says most about the image, or NULL. A key is HOST[/NAMESPACE], or a URL whose host counts. */
static const char *best_key(json_t *table, const struct reference *image)
{
    AUTO_FREE char *name = xasprintf("%s/%s/", image->host, image->repository);
    const char *best = NULL, *key;
    size_t best_length = 0;
    json_t *value;
    json_object_foreach(table, key, value) {
        const char *url = after_prefix(key, "https://") ?: after_prefix(key, "http://");
        size_t length = url ? strcspn(url, "/") : strlen(key);
        if (strncasecmp(name, url ?: key, length) == 0 && name[length] == '/' &&
            length + !url > best_length) {
            best = key;
            best_length = length + !url;
        }
    }
    return best;
}

static int search_file(const char *path, const struct reference *image, struct login *login,
                       struct error *err)
{
    AUTO_JSON json_t *json = NULL;
    if (settings_read_json(path, &json, err) < 0)
        return -1;
    RECORD_FROM(login_file, file, json);
    const char *key = best_key(file.auths, image), *helper_key = best_key(file.credHelpers, image);
    const char *helper = helper_key ? json_get_string(file.credHelpers, helper_key, "") : file.credsStore;
    int result = *helper ? ask_helper(helper, helper_key ?: key ?: image->host, login, err) : 0;
    if (!login->secret && key && read_entry(json_object_get(file.auths, key), path, login, err) < 0)
        return -1;
    return result;
}

int login_find(const struct reference *image, struct login *login, struct error *err)
{
    AUTO_FREE char *session = settings_path("XDG_RUNTIME_DIR", NULL, "containers/auth.json");
    AUTO_FREE char *sessionless = xasprintf("/run/containers/%u/auth.json", getuid());
    AUTO_FREE char *lasting = settings_path("XDG_CONFIG_HOME", ".config", "containers/auth.json");
    AUTO_FREE char *docker = settings_path("DOCKER_CONFIG", ".docker", "config.json");
    const char *paths[] = {
        getenv_nonempty("REGISTRY_AUTH_FILE"),
        session
            ?: access(sessionless, R_OK) == 0 ? sessionless
                                              : NULL,
        lasting,
        docker,
    };
    int result = 0;
    FOR_EACH(path, paths) {
        struct error problem;
        if (search_file(*path, image, login, &problem) < 0) {
            *err = problem;
            result = -1;
        }
        if (login->secret)
            return 0;
    }
    return result;
}

void login_finish(struct login *login)
{
    free(login->user);
    free(login->secret);
    free(login->origin);
    *login = (struct login){0};
}
