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

static bool is_whole(const json_t *secret)
{
    return *json_get_string(secret, "value", "") && *json_get_string(secret, "header", "") &&
           json_is_array(json_object_get(secret, "hosts")) && json_is_array(json_object_get(secret, "env"));
}

int secret_read(const char *root, const char *sandbox, const char *id, json_t **secret, struct error *err)
{
    AUTO_FREE char *path = path_of(root, sandbox, id);
    AUTO_JSON json_t *found = NULL;
    /* The parser's own message about a damaged file may quote the value. */
    if (json_read_file(AT_FDCWD, path, SECRET_VERSION, &found, err) < 0 && err->code != ERR_INTERNAL)
        return err->code == ERR_NOT_FOUND ? no_such_secret(sandbox, id, err) : -1;
    if (!is_whole(found)) {
        fail(err, ERR_INTERNAL, "%s is damaged", path);
        return error_hint(err, "set the secret again, naming its hosts with --host");
    }
    *secret = TAKE(found);
    return 0;
}

int secret_write(const char *root, const char *sandbox, const char *id, json_t *secret, struct error *err)
{
    AUTO_FREE char *folder = folder_of(root, sandbox);
    AUTO_FREE char *path = path_of(root, sandbox, id);
    AUTO_JSON json_t *stored =
        json_pack("{s:i, s:I}", "version", SECRET_VERSION, "stored_at", (json_int_t)time(NULL));
    json_object_update_missing(stored, secret);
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
