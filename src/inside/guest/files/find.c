/* `find`: where programs are, as a command would see it. */
#include "inside/guest/process/confined_job.h"
#include "inside/guest/process/program.h"
#include "inside/guest/requests.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PROGRAMS_MAX = 256
};

struct search {
    struct channel *channel;
    struct errand *errand;
};

static bool is_program(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

static json_t *locate(const json_t *program)
{
    AUTO_FREE char *name = json_to_bytes(program);
    if (strchr(name, '/')) {
        AUTO_FREE char *path = workspace_path(program);
        return is_program(path) ? json_bytes(path) : json_null();
    }
    AUTO_FREE char *folders = program_search_path();
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
        if (*folder == '/' && is_program(path))
            return json_bytes(path);
    }
    return json_null();
}

static int locate_all(const json_t *programs, struct errand_result *result, struct error *err)
{
    json_t *paths = json_array();
    for (size_t i = 0; i < json_array_size(programs); i++)
        json_array_append_new(paths, locate(json_array_get(programs, i)));
    result->json = json_pack("{s:o}", "paths", paths);
    return 0;
}

static void on_located(void *context, struct errand_result *result, const struct error *err)
{
    AUTO_FREE struct search *search = context;
    channel_answer(search->channel, err ? NULL : result->json, err);
}

static void on_abandoned(void *context, json_t *result, const struct error *err)
{
    AUTO_FREE struct search *search = context;
    errand_cancel(search->errand);
}

int find_request(struct channel *channel, json_t *request, struct error *err)
{
    const json_t *programs = json_object_get(request, "programs");
    AUTO_STRV char **names = json_to_strv(programs);
    if (!names || json_array_size(programs) > PROGRAMS_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "programs must be a list of at most %d names", PROGRAMS_MAX);
    AUTO_FREE struct search *search = NEW(struct search);
    *search = (struct search){channel, errand_start(locate_all, programs, false, on_located, search, err)};
    if (!search->errand)
        return -1;
    channel_watch(channel, NULL, on_abandoned, TAKE(search));
    return 0;
}
