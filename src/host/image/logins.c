#include "host/image/logins.h"

#include "host/image/settings.h"
#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HELPER_MS = 120000, /* it may be asking for a passphrase */
    HELPER_ANSWER_MAX = 1 << 20
};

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
    AUTO_JSON json_t *found = json_loads(buf_text(&answer), 0, NULL);
    const char *user = json_get_string(found, "Username", ""),
               *secret = json_get_string(found, "Secret", NULL);
    if (!secret)
        return fail(err, ERR_UNAVAILABLE, "%s did not print a login", program);
    if (*secret)
        *login =
            (struct login){streq(user, "<token>") ? NULL : xstrdup(user), xstrdup(secret), TAKE(program)};
    return 0;
}

static int read_entry(const json_t *entry, const char *path, struct login *login, struct error *err)
{
    const char *token = json_get_string(entry, "identitytoken", "");
    const char *password = json_get_string(entry, "password", "");
    const char *encoded = json_get_string(entry, "auth", "");
    if (*token) {
        *login = (struct login){NULL, xstrdup(token), xstrdup(path)};
    } else if (*encoded) {
        AUTO_BUF struct buf decoded = {0};
        base64_append_decoded(&decoded, encoded, strlen(encoded));
        const char *pair = buf_text(&decoded), *colon = strchr(pair, ':');
        if (!colon)
            return fail(err, ERR_INVALID_ARGUMENT, "the login in %s is not USER:PASSWORD in base64", path);
        *login = (struct login){xstrndup(pair, (size_t)(colon - pair)), xstrdup(colon + 1), xstrdup(path)};
    } else if (*password) {
        *login =
            (struct login){xstrdup(json_get_string(entry, "username", "")), xstrdup(password), xstrdup(path)};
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
    AUTO_JSON json_t *file = NULL;
    if (settings_read_json(path, &file, err) < 0)
        return -1;
    json_t *auths = json_object_get(file, "auths"), *helpers = json_object_get(file, "credHelpers");
    const char *key = best_key(auths, image), *helper_key = best_key(helpers, image);
    const char *helper =
        helper_key ? json_get_string(helpers, helper_key, "") : json_get_string(file, "credsStore", "");
    int result = *helper ? ask_helper(helper, helper_key ?: key ?: image->host, login, err) : 0;
    if (!login->secret && key && read_entry(json_object_get(auths, key), path, login, err) < 0)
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
        settings_variable("REGISTRY_AUTH_FILE"),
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
