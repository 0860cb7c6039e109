/* The trees that are read here are ones that model/kit/kit_files.c has just written: a file has one DATA at
 * most. */
#include "host/sandbox/kits.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/filetree/path.h"
#include "lib/filetree/wire.h"
#include "model/protocol/guest_files.h"

#include <fcntl.h>
#include <sys/stat.h>

static int check_file(const struct config *config, const char *inside, const char *content, size_t size,
                      struct error *err)
{
    const struct mount_config *mount = config_mount_around(config, inside);
    if (!mount || !mount->writable)
        return 0;
    AUTO_FREE char *path = xasprintf("%s%s", mount->source, inside + strlen(mount->target));
    AUTO_BUF struct buf there = {0};
    struct stat info;
    if (lstat(path, &info) < 0 ||
        (S_ISREG(info.st_mode) && file_read(AT_FDCWD, path, size, &there, err) == 0 && there.length == size &&
         memcmp(buf_text(&there), content, size) == 0))
        return 0;
    fail(err, ERR_ALREADY_EXISTS, "it would replace %s", path);
    return error_hint(err, "move that file aside, or mount its folder at another place");
}

static struct tree_record read_record(const char *at)
{
    struct tree_record record;
    memcpy(&record, at, sizeof(record));
    return tree_record_swap(record);
}

static int check_tree(const struct config *config, const json_t *request, const char *at, struct error *err)
{
    AUTO_BUF struct buf path = {0};
    RECORD_FROM(guest_file, put, request);
    buf_append_text(&path, put.path);
    if (put.name)
        path_append(&path, put.name);
    for (struct tree_record record; (record = read_record(at)).kind != RECORD_END;) {
        AUTO_FREE char *name = xstrndup(at + sizeof(record), record.name_length);
        at += sizeof(record) + record.name_length + (record.kind == RECORD_DATA ? record.size : 0);
        if (*name)
            path_append(&path, name);
        if (record.kind == RECORD_FILE &&
            check_file(config, path.data, at + sizeof(record), record.size, err) < 0)
            return -1;
        if (record.kind == RECORD_LEAVE)
            buf_truncate(&path, (size_t)(strrchr(path.data, '/') - path.data));
    }
    return 0;
}

int kits_check_clashes(const struct kit_plan *plan, const struct config *config, struct error *err)
{
    for (size_t i = 0; i < json_array_size(plan->steps); i++) {
        RECORD_FROM(kit_step, step, json_array_get(plan->steps, i));
        if (streq(json_get_string(step.request, "op", ""), "tree_put") && !step.unless_exists &&
            check_tree(config, step.request, plan->data.data + step.offset, err) < 0)
            return error_prefix(err, "%s", step.label);
    }
    return 0;
}
