#include "host/sandbox/bridges.h"

#include <sys/stat.h>

enum {
    BRIDGES_VERSION = 1
};

int bridges_find(const struct site *site, const char *name, json_t **command, struct error *err)
{
    AUTO_JSON json_t *file = NULL;
    if (json_read_file(site->dir_fd, BRIDGES_FILE, BRIDGES_VERSION, &file, err) < 0 &&
        err->code != ERR_NOT_FOUND)
        return -1;
    *command = json_incref(json_object_get(json_object_get(file, "bridges"), name));
    struct stat about;
    if (*command && fstatat(site->dir_fd, BRIDGES_FILE, &about, 0) == 0)
        json_object_set_new(
            *command, "stamp",
            json_pack("[I, I]", (json_int_t)about.st_mtim.tv_sec, (json_int_t)about.st_mtim.tv_nsec));
    return *command ? 0 : fail(err, ERR_NOT_FOUND, "the host offers this sandbox no \"%.100s\"", name);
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
