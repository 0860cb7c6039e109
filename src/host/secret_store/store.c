#include "host/secret_store/store.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <time.h>

enum {
    SECRET_VERSION = 1
};

static char *folder_of(const char *root, const char *sandbox)
{
    return sandbox ? xasprintf("%s/secrets/sandboxes/%s", root, sandbox) : xasprintf("%s/secrets", root);
}

static char *path_of(const char *root, const char *sandbox, const char *id)
{
    AUTO_FREE char *folder = folder_of(root, sandbox);
    return xasprintf("%s/%s.json", folder, id);
}

static int no_such_secret(const char *sandbox, const char *id, struct error *err)
{
    if (sandbox)
        fail(err, ERR_NOT_FOUND, "sandbox \"%s\" has no secret \"%s\" of its own", sandbox, id);
    else
        fail(err, ERR_NOT_FOUND, "there is no shared secret \"%s\"", id);
    return error_hint(err, "see them with `hutch secret ls`, or set one with `hutch secret set %s`", id);
}

int secret_load(const char *root, const char *sandbox, const char *id, struct secret *secret,
                struct error *err)
{
    AUTO_FREE char *path = path_of(root, sandbox, id);
    AUTO_JSON json_t *found = NULL;
    /* The parser's own message about a damaged file may quote the value. */
    if (json_read_file(AT_FDCWD, path, SECRET_VERSION, &found, err) < 0 && err->code != ERR_INTERNAL)
        return err->code == ERR_NOT_FOUND ? no_such_secret(sandbox, id, err) : -1;
    if (record_read(&secret_record, found, secret, NULL) == 0 && secret->value && *secret->value &&
        *secret->header)
        return 0;
    record_clear(secret);
    *secret = (struct secret){0};
    fail(err, ERR_INTERNAL, "%s is damaged", path);
    return error_hint(err, "set the secret again, naming its hosts with --host");
}

int secret_save(const char *root, const char *sandbox, const char *id, const struct secret *secret,
                struct error *err)
{
    AUTO_FREE char *folder = folder_of(root, sandbox);
    AUTO_FREE char *path = path_of(root, sandbox, id);
    struct secret stamped = *secret;
    stamped.version = SECRET_VERSION;
    stamped.stored_at = time(NULL);
    AUTO_JSON json_t *stored = record_write(&secret_record, &stamped);
    return make_folders(AT_FDCWD, folder, 0700, err) ?: json_write_file(AT_FDCWD, path, stored, true, err);
}

int secret_remove(const char *root, const char *sandbox, const char *id, struct error *err)
{
    AUTO_FREE char *path = path_of(root, sandbox, id);
    if (file_remove(AT_FDCWD, path, err) == 0)
        return 0;
    return err->code == ERR_NOT_FOUND ? no_such_secret(sandbox, id, err) : -1;
}

int secrets_remove_all(const char *root, const char *sandbox, struct error *err)
{
    AUTO_FREE char *folder = folder_of(root, sandbox);
    return remove_tree(AT_FDCWD, folder, err);
}

/* The names in a folder that end in `suffix`, without it. */
static json_t *stems(const char *folder, const char *suffix)
{
    json_t *found = json_array();
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        size_t length = strlen(name);
        if (*name != '.' && length > strlen(suffix) && streq(name + length - strlen(suffix), suffix))
            json_array_append_new(found, json_stringn(name, length - strlen(suffix)));
        free(entries[i]);
    }
    return found;
}

json_t *secret_ids(const char *root, const char *sandbox)
{
    AUTO_FREE char *folder = folder_of(root, sandbox);
    clear_dead_drafts(AT_FDCWD, folder); /* each holds a value that no listing shows */
    return stems(folder, ".json");
}

json_t *secret_owners(const char *root)
{
    AUTO_FREE char *folder = folder_of(root, "");
    return stems(folder, "");
}
