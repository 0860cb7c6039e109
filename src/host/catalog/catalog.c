#include "host/catalog/catalog.h"

#include "lib/base/file.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum {
    HOLD_SECONDS = 60
};

char *catalog_name(const char *given, struct error *err)
{
    static const char latest[] = ":latest";
    size_t length = strlen(given);
    if (length > strlen(latest) && streq(given + length - strlen(latest), latest))
        length -= strlen(latest);
    AUTO_FREE char *name = xstrndup(given, length);
    bool valid = length <= CATALOG_NAME_MAX && (isalnum((unsigned char)*name) || *name == '[');
    for (const char *at = name; *at; at++)
        valid &= isalnum((unsigned char)*at) || strchr("._-/:@[]", *at);
    if (valid && !streq(name, "host"))
        return TAKE(name);
    if (valid) {
        fail(err, ERR_INVALID_ARGUMENT, "\"host\" is this machine's own template, and not an image");
        return NULL;
    }
    fail(err, ERR_INVALID_ARGUMENT, "\"%.*s\" cannot be the name of an image", CATALOG_NAME_MAX, given);
    error_hint(err, "use up to %d letters, digits and . _ - / : @, starting with a letter or digit",
               CATALOG_NAME_MAX);
    return NULL;
}

char *catalog_record_path(const char *name)
{
    char *path = xasprintf("names/%s.json", name);
    for (char *slash = strchr(path, '/'); (slash = strchr(slash + 1, '/'));)
        *slash = '+';
    return path;
}

int catalog_list(const char *state_root, char ***names, struct error *err)
{
    AUTO_FREE char *folder = xasprintf("%s/" CATALOG_FOLDER "/names", state_root);
    AUTO_STRV char **files = NULL;
    if (list_names(AT_FDCWD, folder, &files) < 0)
        return fail_errno(err, "cannot list the images");
    char **next = *names = xcalloc(strv_length((const char *const *)files) + 1, sizeof(char *));
    for (char **file = files; *file; file++) {
        for (char *plus = *file; (plus = strchr(plus, '+'));)
            *plus = '/';
        if (streq(strrchr(*file, '.') ?: "", ".json"))
            *next++ = xstrndup(*file, strlen(*file) - strlen(".json"));
    }
    return 0;
}

int catalog_hold(const char *state_root, struct error *err)
{
    AUTO_FREE char *folder = xasprintf("%s/" CATALOG_FOLDER, state_root);
    AUTO_FREE char *path = xasprintf("%s/lock", folder);
    AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 && errno == ENOENT) {
        if (make_folders(AT_FDCWD, folder, 0700, err) < 0)
            return -1;
        fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    }
    if (fd < 0)
        return fail_errno(err, "cannot open %s", path);
    for (time_t deadline = time(NULL) + HOLD_SECONDS; flock(fd, LOCK_SH | LOCK_NB) < 0; usleep(2000)) {
        if (errno != EWOULDBLOCK)
            return fail_errno(err, "cannot lock %s", path);
        if (time(NULL) > deadline)
            return fail(err, ERR_TIMEOUT, "another command is still deleting unused layers of images");
    }
    return take_fd(&fd);
}

static int no_such_image(const char *name, struct error *err)
{
    fail(err, ERR_NOT_FOUND, "there is no image or snapshot \"%s\"", name);
    if (streq(name, "base") || streq(name, "browser") || streq(name, "desktop"))
        return error_hint(err, "hutch image build %s", name);
    return error_hint(err, "`hutch image ls` lists them; to fetch it, run: hutch image pull %s", name);
}

int catalog_load(const char *state_root, const char *given, struct catalog_entry *record, struct error *err)
{
    AUTO_FREE char *name = catalog_name(given, err);
    if (!name)
        return -1;
    AUTO_FREE char *relative = catalog_record_path(name);
    AUTO_FREE char *path = xasprintf("%s/" CATALOG_FOLDER "/%s", state_root, relative);
    AUTO_JSON json_t *json = NULL;
    if (json_read_file(AT_FDCWD, path, CATALOG_VERSION, &json, err) < 0)
        return err->code == ERR_NOT_FOUND ? no_such_image(name, err) : -1;
    if (record_read(&catalog_entry_record, json, record, err) == 0)
        return 0;
    err->code = ERR_INTERNAL;
    return error_prefix(err, "the record of image \"%s\" is damaged", given);
}

struct image_config catalog_image(const struct catalog_entry *record)
{
    return (struct image_config){.id = record->id, record->host, record->ids, record->env, record->layers};
}
