/* `find`: where programs are, as a command would see it. */
#include "inside/guest/files/worker.h"
#include "inside/guest/process/program.h"
#include "inside/guest/requests.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PROGRAMS_MAX = 256
};

static bool is_program(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

static json_t *locate(const char *name)
{
    if (strchr(name, '/')) {
        AUTO_FREE char *path = workspace_path(name);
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

int find_request(struct channel *channel, json_t *request, struct error *err)
{
    const json_t *programs = json_object_get(request, "programs");
    AUTO_STRV char **names = json_to_strv(programs);
    if (!names || json_array_size(programs) > PROGRAMS_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "programs must be a list of at most %d names", PROGRAMS_MAX);
    pid_t pid = worker_fork(channel, &(struct confinement){0}, err);
    if (pid != 0)
        return pid < 0 ? -1 : 0;
    json_t *paths = json_array(), *result = json_pack("{s:o}", "paths", paths);
    for (char **name = names; *name; name++)
        json_array_append_new(paths, locate(*name));
    worker_exit(0, &result, err);
}
