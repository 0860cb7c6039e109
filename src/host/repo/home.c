/*
 * Carrying a sandbox's home, with the agent's login, into its replacement. The files go from one guest to
 * the other as for `hutch cp`, so neither template needs any program for it.
 */
#include "host/repo/replace.h"

#include "host/repo/inside.h"
#include "host/sandbox/store.h"
#include "lib/base/text.h"
#include "lib/io/relay.h"

/* As in scan.sh. Each sandbox has its own. */
#define GIVEN_FILE ".hutch-given"

enum {
    SURVEY_MS = 5 * 60 * 1000,
    COPY_MS = 60 * 60 * 1000
};

/* The lines of home.sh. */
struct survey {
    char *output;
    const char *home, *filled;
    json_t *given; /* {PATH: SUM} */
};

static void survey_clear(struct survey *survey)
{
    free(survey->output);
    json_decref(survey->given);
}

/* `paths` is an array, or NULL. */
static int take_survey(const struct sandbox *sandbox, const json_t *paths, struct survey *survey,
                       struct error *err)
{
    AUTO_STRV char **arguments = json_to_strv(paths);
    *survey = (struct survey){.home = "", .given = json_object()};
    if (inside_script(sandbox->keeper, ARGV("scan.sh", "home.sh"), (const char *const *)arguments, SURVEY_MS,
                      &survey->output, err) < 0)
        return -1;
    for (char *rest = survey->output, *line; (line = strsep(&rest, "\n"));) {
        const char *word = strsep(&line, " ");
        const char *sum = streq(word, "given") ? strsep(&line, " ") : NULL;
        if (line && sum && *line)
            json_object_set_new(survey->given, line + 1, json_text(sum));
        else if (line && (streq(word, "home") || streq(word, "filled")))
            *(streq(word, "home") ? &survey->home : &survey->filled) = line;
    }
    return 0;
}

/* Adds the targets of a sandbox's mounts to `all`, and to `added` those that it lacked. */
static int add_mounts(const char *name, json_t *all, json_t *added, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_read(&site, name, err) < 0)
        return -1;
    FOR_EACH_ITEM(mount, site.settings->mounts) {
        AUTO_JSON json_t *target = json_bytes(mount->target);
        if (!json_array_has(all, target) && json_array_append(all, target) == 0)
            json_array_append(added, target);
    }
    return 0;
}

struct copy {
    struct channel *get, *put;
    struct relay *relay;
    bool failed, finished;
    struct error *err;
};

/* The side that fails cuts the other short, and either may answer first. */
static void settle(struct copy *copy, const struct error *err)
{
    if (err && (!copy->failed || strstr(copy->err->message, "cut short"))) {
        *copy->err = *err;
        copy->failed = true;
    }
    copy->finished = !copy->get && !copy->put;
}

static void on_got(void *context, json_t *result, const struct error *err)
{
    struct copy *copy = context;
    copy->get = NULL;
    settle(copy, err);
}

static void on_put(void *context, json_t *result, const struct error *err)
{
    struct copy *copy = context;
    copy->put = NULL;
    settle(copy, err);
}

static void on_relayed(void *context)
{
    ((struct copy *)context)->relay = NULL;
}

static int copy_home(const struct sandbox *from, const struct sandbox *to, json_t *except, struct error *err)
{
    struct copy copy = {.err = err};
    copy.get =
        mux_call(from->keeper, json_pack("{s:s, s:s, s:O}", "op", "tree_get", "path", "~/", "except", except),
                 COPY_MS, on_got, &copy);
    copy.put =
        mux_call(to->keeper, json_pack("{s:s, s:s}", "op", "tree_put", "path", "~/"), COPY_MS, on_put, &copy);
    copy.relay =
        relay_start(channel_lane(copy.get, LANE_MAIN), channel_lane(copy.put, LANE_MAIN), on_relayed, &copy);
    loop_until(&copy.finished);
    relay_cancel(copy.relay);
    return copy.failed ? -1 : 0;
}

int home_carry(const struct sandbox *from, const struct sandbox *to, bool force, struct error *err)
{
    AUTO_JSON json_t *except = json_array();
    AUTO_JSON json_t *new_mounts = json_array();
    __attribute__((cleanup(survey_clear))) struct survey old = {0}, new = {0};
    if (add_mounts(from->name, except, NULL, err) < 0 || add_mounts(to->name, except, new_mounts, err) < 0 ||
        take_survey(from, new_mounts, &old, err) < 0 || take_survey(to, NULL, &new, err) < 0)
        return -1;
    if (old.filled && !force) {
        fail(err, ERR_DENIED, "a new mount would take the place of the files in %.500s", old.filled);
        return error_hint(err, "mount it elsewhere, or first move them with `hutch shell %s`", from->name);
    }
    AUTO_JSON json_t *home = json_text(old.home);
    if (json_array_has(except, home))
        return 0;
    json_array_append_new(except, json_sprintf("%s/" GIVEN_FILE, json_string_value(home)));
    const char *path;
    json_t *sum;
    json_object_foreach(old.given, path, sum) {
        const json_t *new_sum = json_object_get(new.given, path);
        if (new_sum && !json_equal(sum, new_sum))
            json_array_append_new(except, json_string(path));
    }
    return copy_home(from, to, except, err);
}
