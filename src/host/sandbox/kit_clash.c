/* The trees that are read here are ones that model/kit/kit_files.c has just written: a file has one DATA at
 * most. */
#include "host/sandbox/kit_clash.h"

#include "host/placement/mount_points.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/filetree/path.h"
#include "lib/filetree/record.h"

#include <fcntl.h>
#include <sys/stat.h>

static int check_file(const json_t *mounts, const char *inside, const char *content, size_t size,
                      struct error *err)
{
    AUTO_JSON json_t *target = json_bytes(inside);
    const json_t *mount = mount_around(mounts, json_string_value(target));
    if (!json_get_bool(mount, "writable"))
        return 0;
    AUTO_JSON json_t *bytes =
        json_pack("s+", json_get_string(mount, "source", ""),
                  json_string_value(target) + strlen(json_get_string(mount, "target", "")));
    AUTO_FREE char *path = json_to_bytes(bytes);
    AUTO_BUF struct buf there = {0};
    struct stat info;
    if (lstat(path, &info) < 0 ||
        (S_ISREG(info.st_mode) && file_read(AT_FDCWD, path, size, &there, err) == 0 && there.length == size &&
         memcmp(buf_text(&there), content, size) == 0))
        return 0;
    fail(err, ERR_ALREADY_EXISTS, "it would replace %s", path);
    return error_hint(err, "move that file aside, or mount its folder at another place");
}

static struct record read_record(const char *at)
{
    struct record record;
    memcpy(&record, at, sizeof(record));
    return record_swap(record);
}

static int check_tree(const json_t *mounts, const json_t *request, const char *at, struct error *err)
{
    AUTO_BUF struct buf path = {0};
    buf_append_text(&path, json_get_string(request, "path", ""));
    if (json_object_get(request, "name"))
        path_append(&path, json_get_string(request, "name", ""));
    for (struct record record; (record = read_record(at)).kind != RECORD_END;) {
        AUTO_FREE char *name = xstrndup(at + sizeof(record), record.name_length);
        at += sizeof(record) + record.name_length + (record.kind == RECORD_DATA ? record.size : 0);
        if (*name)
            path_append(&path, name);
        if (record.kind == RECORD_FILE &&
            check_file(mounts, path.data, at + sizeof(record), record.size, err) < 0)
            return -1;
        if (record.kind == RECORD_LEAVE)
            buf_truncate(&path, (size_t)(strrchr(path.data, '/') - path.data));
    }
    return 0;
}

int kit_check_clashes(const struct kit_plan *plan, const json_t *mounts, struct error *err)
{
    size_t index;
    json_t *step;
    json_array_foreach(plan->steps, index, step) {
        const json_t *request = json_object_get(step, "request");
        if (streq(json_get_string(request, "op", ""), "tree_put") &&
            !json_object_get(step, "unless_exists") &&
            check_tree(mounts, request, plan->data.data + json_get_integer(step, "offset", 0), err) < 0)
            return error_prefix(err, "%s", json_get_string(step, "label", ""));
    }
    return 0;
}
