/* The files go from one guest to the other as for `hutch cp`, so neither template needs any program for it.
 */
#include "host/repo/home.h"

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

/* The lines of home.sh: {home, filled, given: {PATH: SUM}}. `paths` is an array. */
static json_t *survey(const struct sandbox *sandbox, const json_t *paths, struct error *err)
{
    AUTO_STRV char **arguments = json_to_strv(paths);
    AUTO_FREE char *output = NULL;
    if (inside_scripts(sandbox->keeper, ARGV("scan.sh", "home.sh"), (const char *const *)arguments, SURVEY_MS,
                       &output, err) < 0)
        return NULL;
    json_t *facts = json_pack("{s:{}}", "given");
    for (char *rest = output, *line; (line = strsep(&rest, "\n"));) {
        const char *word = strsep(&line, " ");
        const char *sum = streq(word, "given") ? strsep(&line, " ") : NULL;
        if (line && sum && *line)
            json_object_set_new(json_object_get(facts, "given"), line + 1, json_text(sum));
        else if (line && (streq(word, "home") || streq(word, "filled")))
            json_object_set_new(facts, word, json_text(line));
    }
    return facts;
}

/* Adds the targets of a sandbox's mounts to `all`, and to `added` those that it lacked. */
static int add_mounts(const char *name, json_t *all, json_t *added, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_read(&site, name, err) < 0)
        return -1;
    size_t index;
    json_t *mount;
    json_array_foreach(json_object_get(site.config, "mounts"), index, mount) {
        json_t *target = json_object_get(mount, "target");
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

static void on_relayed(void *context, uint64_t sent, uint64_t received)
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
    AUTO_JSON json_t *none = json_array();
    AUTO_JSON json_t *old = NULL;
    AUTO_JSON json_t *new = NULL;
    if (add_mounts(from->name, except, NULL, err) < 0 || add_mounts(to->name, except, new_mounts, err) < 0 ||
        !(old = survey(from, new_mounts, err)) || !(new = survey(to, none, err)))
        return -1;
    const char *covered = json_get_string(old, "filled", NULL);
    if (covered && !force) {
        fail(err, ERR_DENIED, "a new mount would take the place of the files in %.500s", covered);
        return error_hint(err, "mount it elsewhere, or first move them with `hutch shell %s`", from->name);
    }
    if (json_array_has(except, json_object_get(old, "home")))
        return 0;
    json_array_append_new(except, json_sprintf("%s/" GIVEN_FILE, json_get_string(old, "home", "")));
    const char *path;
    json_t *sum;
    json_object_foreach(json_object_get(old, "given"), path, sum) {
        const json_t *new_sum = json_object_get(json_object_get(new, "given"), path);
        if (new_sum && !json_equal(sum, new_sum))
            json_array_append_new(except, json_string(path));
    }
    return copy_home(from, to, except, err);
}
