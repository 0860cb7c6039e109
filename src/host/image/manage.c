/* `hutch image ls` and `rm`, and how an image is shown. */
#include "host/catalog/catalog.h"
#include "host/cmdline/output.h"
#include "host/cmdline/progress.h"
#include "host/image/inventory.h"
#include "host/image/verbs.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <sys/param.h>

static const char *short_id(const json_t *record)
{
    return after_prefix(json_get_string(record, "id", ""), "sha256:") ?: "";
}

static char *size_of(const json_t *record)
{
    struct buf text = {0};
    append_size(&text, (double)json_get_integer(record, "size", 0));
    return buf_take(&text);
}

static void print_source(const json_t *record)
{
    if (json_object_get(record, "source"))
        output_text("  from %s", json_get_string(record, "source", ""));
    if (json_object_get(record, "mirror"))
        output_text(" through %s", json_get_string(record, "mirror", ""));
}

int image_show(json_t *record)
{
    if (output_is_json())
        return output_json(record);
    AUTO_FREE char *size = size_of(record);
    output_text("%s  %.12s  %s", json_get_string(record, "name", ""), short_id(record), size);
    print_source(record);
    output_text("\n");
    const json_t *why = json_object_get(record, "why_one_id");
    if (why) {
        output_text("It has one id, so sudo will not work in it (`exec --user root` will): %s\n",
                    json_get_string(why, "message", ""));
        if (*json_get_string(why, "hint", ""))
            output_text("hint: %s; images that you add after that get more\n",
                        json_get_string(why, "hint", ""));
    }
    return 0;
}

static void print_row(const json_t *record, int width)
{
    struct time_text when = output_format_time(json_get_integer(record, "created", 0));
    AUTO_FREE char *size = size_of(record);
    output_text("%-*s  %-12.12s  %10s  %-16s", width, json_get_string(record, "name", ""), short_id(record),
                size, when.text);
    print_source(record);
    const json_t *why = json_object_get(record, "why_one_id");
    if (why)
        output_text("  one id: %s", json_get_string(why, "message", ""));
    else if (json_get_bool(record, "host"))
        output_text("  home and workspace, on host");
    else if (json_object_get(record, "detail"))
        output_text("  %s", json_get_string(record, "detail", ""));
    output_text("\n");
}

int image_ls(json_t *arguments)
{
    struct error err;
    struct image_store store;
    AUTO_JSON json_t *records = NULL;
    int result = image_store_visit(&store, &err) < 0 ? -1 : inventory_images(&store, &records, &err);
    image_store_close(&store);
    if (result < 0)
        return output_failure(&err);
    if (output_is_json())
        return output_json(records);
    size_t index;
    const json_t *record;
    int width = (int)strlen("NAME");
    json_array_foreach(records, index, record)
        width = MAX(width, (int)strlen(json_get_string(record, "name", "")));
    output_colour(COLOUR_BOLD);
    output_text("%-*s  %-12s  %10s  %s\n", width, "NAME", "ID", "SIZE", "ADDED");
    output_colour(COLOUR_NONE);
    json_array_foreach(records, index, record)
        print_row(record, width);
    return 0;
}

static int check_unused(const char *name, const char *id, struct error *err)
{
    AUTO_JSON json_t *sandboxes = NULL;
    if (inventory_sandboxes(&sandboxes, err) < 0)
        return -1;
    size_t index;
    const json_t *config;
    json_array_foreach(sandboxes, index, config) {
        struct error ignored;
        AUTO_FREE char *template = catalog_name(json_get_string(config, "template", ""), &ignored);
        const char *sandbox = json_get_string(config, "name", "");
        if (template && streq(template, name) &&
            streq(json_get_string(json_object_get(config, "image"), "id", ""), id)) {
            fail(err, ERR_DENIED, "image \"%s\" is in use by sandbox \"%s\"", name, sandbox);
            return error_hint(err, "an image stays for as long as a sandbox that was made from it");
        }
    }
    return 0;
}

/* A record that cannot be read can still be removed. */
static int remove_record(const struct image_store *store, const char *name, struct error *err)
{
    AUTO_JSON json_t *record = NULL;
    if (catalog_read(store->state_root, name, &record, err) < 0 && err->code == ERR_NOT_FOUND)
        return error_hint(err, "`hutch image ls` lists them");
    if (record && check_unused(name, json_get_string(record, "id", ""), err) < 0)
        return -1;
    AUTO_FREE char *path = catalog_record_path(name);
    /* The removal is on the disk before the layers go, so that no power cut leaves a record without them. */
    if (file_remove(store->dir_fd, path, err) < 0 && err->code != ERR_NOT_FOUND)
        return error_prefix(err, "image \"%s\"", name);
    return 0;
}

int image_rm(json_t *arguments)
{
    struct error err;
    struct image_store store;
    AUTO_FREE char *name = catalog_name(json_get_string(arguments, "image", ""), &err);
    if (!name || image_store_visit(&store, &err) < 0)
        return output_failure(&err);
    int result = remove_record(&store, name, &err);
    image_store_close(&store);
    if (result < 0)
        return output_failure(&err);
    AUTO_JSON json_t *removed = json_pack("{s:s, s:s}", "name", name, "state", "gone");
    if (output_is_json())
        return output_json(removed);
    output_text("removed image %s\n", name);
    return 0;
}
