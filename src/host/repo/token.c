/* The repository's GitHub token, which is the sandbox's own secret "github", and `hutch repo token`. */
#include "host/cmdline/opener.h"
#include "host/cmdline/output.h"
#include "host/cmdline/secret.h"
#include "host/repo/git.h"
#include "host/repo/github.h"
#include "host/repo/part.h"
#include "host/repo/verbs.h"
#include "host/secret_store/store.h"
#include "lib/base/state.h"
#include "lib/base/text.h"

#include <poll.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#define SECRET_ID "github"

enum {
    DEFAULT_DAYS = 30,
    PIPE_SECONDS = 120, /* time to unlock a password manager */
    DAY_SECONDS = 24 * 60 * 60
};

/* From `plan` to `apply`. It cannot wait in the settings, which are stored. */
static char *planned_token;

static int read_days(int *days, struct error *err)
{
    const char *text = getenv("HUTCH_TOKEN_DAYS");
    int64_t number = DEFAULT_DAYS;
    if (text && *text && parse_integer(text, 1, GITHUB_DAYS_MAX, &number, err) < 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "HUTCH_TOKEN_DAYS is \"%.100s\", and must be a number from 1 to %d", text,
                    GITHUB_DAYS_MAX);
    *days = (int)number;
    return 0;
}

/* Whoever pipes a token in has no use for a browser. */
static void show_form(const struct remote *remote, int days)
{
    AUTO_FREE char *url = github_form_url(remote, days, time(NULL));
    AUTO_FREE char *permissions = github_list_permissions("     ");
    bool opened = isatty(STDIN_FILENO) && opener_show(url);
    fprintf(stderr,
            "Make a fine-grained token with this form%s:\n\n  %s\n\n"
            "1. Under \"Repository access\", choose \"Only select repositories\", and select only %s/%s.\n"
            "2. Under \"Permissions\", tick read for Checks, Dependabot alerts and Secret scanning alerts.\n"
            "   If the form is not filled in, also choose the owner %s, an expiry of %d day%s, and:\n%s"
            "3. Generate the token, and copy it.\n\n",
            opened ? ", which is now open in your browser" : "", url, remote->owner, remote->name,
            remote->owner, days, days == 1 ? "" : "s", permissions);
}

/* A script may leave us a pipe that nobody writes to. */
static int await_pipe(struct error *err)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    if (isatty(input.fd) || poll(&input, 1, PIPE_SECONDS * 1000) != 0)
        return 0;
    return fail(err, ERR_TIMEOUT, "stdin is not a terminal, and no token came from it in %d s", PIPE_SECONDS);
}

static int ask(const struct remote *remote, int days, char **token, struct error *err)
{
    AUTO_BUF struct buf input = {0};
    show_form(remote, days);
    if (await_pipe(err) == 0 && secret_ask("Token (hidden): ", &input, err) == 0 &&
        github_parse_token(buf_text(&input), input.length, token, err) == 0)
        return 0;
    return error_hint(err,
                      "make a fine-grained token with the form, and paste it at a terminal or pipe it in");
}

/* Empty if it cannot be read, which leaves the usual spellings. */
static char *origin_url(const struct repo *repo)
{
    char *url = NULL;
    git_run(repo->root, ARGV("config", "--get", "remote.origin.url"), &url, IGNORE_ERROR);
    return url ?: xstrdup("");
}

static int store(const struct repo *repo, const char *token, struct error *err)
{
    const char *root = store_root(err);
    AUTO_FREE char *url = origin_url(repo);
    AUTO_JSON json_t *definition = github_define_secret(&repo->remote, url);
    RECORD_FROM(secret, secret, definition);
    secret.value = token;
    if (!root || secret_save(root, repo->sandbox, SECRET_ID, &secret, err) < 0)
        return -1;
    return secret_announce(repo->sandbox, SECRET_ID, err);
}

/* In seconds, or -1 if there is no token. */
static int64_t token_age(const struct repo *repo)
{
    const char *root = store_root(IGNORE_ERROR);
    AUTO_RECORD struct secret secret = {0};
    if (!root || secret_load(root, repo->sandbox, SECRET_ID, &secret, IGNORE_ERROR) < 0)
        return -1;
    int64_t now = time(NULL), stored_at = secret.stored_at ?: now;
    return now - MIN(MAX(stored_at, 0), now);
}

static int plan_token(struct repo *repo, struct plan *plan, struct error *err)
{
    int days = 0;
    if (read_days(&days, err) < 0)
        return -1;
    if (plan->args.no_token)
        return 0;
    if (ask(&repo->remote, days, &planned_token, err) == 0)
        return 0;
    return error_hint(err, "%s, or add --no-token%s", err->hint,
                      token_age(repo) >= 0 ? " to keep the present one" : "");
}

static int apply_token(struct repo *repo, struct mux *keeper, struct error *err)
{
    AUTO_FREE char *token = TAKE(planned_token);
    return token ? store(repo, token, err) : 0;
}

static void describe_token(const struct repo *repo, const struct repo_report *report)
{
    int64_t age = token_age(repo);
    int days = (int)(age / DAY_SECONDS);
    json_object_set_new(report->status, "token_age_seconds", age < 0 ? json_null() : json_integer(age));
    json_object_set_new(report->rows, "token",
                        age < 0 ? json_string("none; `hutch repo token` sets one")
                        : days  ? json_sprintf("%d day%s old", days, days == 1 ? "" : "s")
                                : json_string("less than a day old"));
}

const struct repo_part repo_token_part = {
    .plan = plan_token, .apply = apply_token, .describe = describe_token};

int repo_token(json_t *arguments, struct error *err)
{
    AUTO_REPO struct repo repo = {0};
    AUTO_FREE char *token = NULL;
    int days = 0;
    if (repo_open_ready(&repo, err) < 0 || read_days(&days, err) < 0 ||
        ask(&repo.remote, days, &token, err) < 0 || store(&repo, token, err) < 0)
        return -1;
    AUTO_JSON json_t *result = json_pack("{s:s++, s:s, s:s}", "repository", repo.remote.owner, "/",
                                         repo.remote.name, "sandbox", repo.sandbox, "secret", SECRET_ID);

    output_text("set the token of %s for %s/%s\n", repo.sandbox, repo.remote.owner, repo.remote.name);
    return output_result(result);
}
