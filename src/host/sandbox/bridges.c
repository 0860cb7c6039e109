#include "host/sandbox/bridges.h"

#include "lib/base/process.h"

#include <sys/stat.h>

enum {
    BRIDGES_VERSION = 1
};

int bridges_find(const struct site *site, const char *name, struct bridge *bridge, struct error *err)
{
    AUTO_JSON json_t *file = NULL;
    struct stat about = {0};
    fstatat(site->dir_fd, BRIDGES_FILE, &about, 0);
    if (json_read_file(site->dir_fd, BRIDGES_FILE, BRIDGES_VERSION, &file, err) < 0 &&
        err->code != ERR_NOT_FOUND)
        return -1;
    const json_t *stored = json_object_get(json_object_get(file, "bridges"), name);
    if (!stored)
        return fail(err, ERR_NOT_FOUND, "the host offers this sandbox no \"%.100s\"", name);
    if (record_read(&bridge_record, stored, bridge, err) < 0 || !bridge->argv || !*bridge->argv)
        return fail(err, ERR_INTERNAL, BRIDGES_FILE " is damaged");
    bridge->name = record_copy_text(bridge, name);
    bridge->stamp = about.st_mtim.tv_sec * 1000000000LL + about.st_mtim.tv_nsec;
    return 0;
}

pid_t bridge_start(const struct bridge *bridge, const int fds[3], struct error *err)
{
    return process_start(&(struct process){bridge->argv, bridge->cwd, bridge->env, true}, fds, err);
}

int bridges_write(const struct site *site, json_t *bridges, struct error *err)
{
    AUTO_JSON json_t *file = json_pack("{s:i, s:O}", "version", BRIDGES_VERSION, "bridges", bridges);
    return json_write_file(site->dir_fd, BRIDGES_FILE, file, true, err);
}

int bridges_renew(const struct site *site, struct error *err)
{
    return utimensat(site->dir_fd, BRIDGES_FILE, NULL, 0) < 0 ? fail_errno(err, "cannot touch " BRIDGES_FILE)
                                                              : 0;
}
