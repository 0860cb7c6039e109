/* `hutch image ls` and `rm`, and how an image is shown. */
#include "host/cmdline/output.h"
#include "host/cmdline/progress.h"
#include "host/image/store.h"
#include "host/image/verbs.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/arguments.h"

#include <sys/param.h>

static const char *short_id(const struct catalog_entry *record)
{
    return after_prefix(record->id, "sha256:") ?: "";
}

static void print_source(const struct catalog_entry *record)
{
    if (record->source)
        output_text("  from %s", record->source);
    if (record->mirror)
        output_text(" through %s", record->mirror);
}

int image_show(const struct catalog_entry *record)
{
    AUTO_JSON json_t *json = record_write(&catalog_entry_record, record);

    AUTO_BUF struct buf size = {0};
    append_size(&size, (double)record->size);
    output_text("%s  %.12s  %s", record->name, short_id(record), buf_text(&size));
    print_source(record);
    output_text("\n");
    struct error why;
    error_from_json(&why, record->why_one_id);
    if (record->why_one_id) {
        output_text("It has one id, so sudo will not work in it (`exec --user root` will): %s\n",
                    why.message);
        if (*why.hint)
            output_text("hint: %s; images that you add after that get more\n", why.hint);
    }
    return output_result(json);
}

static void print_row(const struct catalog_entry *record, int width)
{
    struct time_text when = output_format_time(record->created);
    AUTO_BUF struct buf size = {0};
    append_size(&size, (double)record->size);
    output_text("%-*s  %-12.12s  %10s  %-16s", width, record->name, short_id(record), buf_text(&size),
                when.text);
    print_source(record);
    struct error why;
    error_from_json(&why, record->why_one_id);
    if (record->why_one_id)
        output_text("  one id: %s", why.message);
    else if (record->host)
        output_text("  home and workspace, on host");
    else if (record->detail)
        output_text("  %s", record->detail);
    output_text("\n");
}

/* What cannot be read is there as {name, detail}. */
int image_ls(json_t *arguments, struct error *err)
{
    struct image_store store;
    AUTO_STRV char **names = NULL;
    int result = image_store_visit(&store, err) ?: catalog_list(store.state_root, &names, err);
    image_store_close(&store);
    if (result != 0)
        return -1;

    int width = (int)strlen("NAME");
    for (char **name = names; *name; name++)
        width = MAX(width, (int)strlen(*name));
    output_colour(COLOUR_BOLD);
    output_text("%-*s  %-12s  %10s  %s\n", width, "NAME", "ID", "SIZE", "ADDED");
    output_colour(COLOUR_NONE);
    AUTO_JSON json_t *records = json_array();
    for (char **name = names; *name; name++) {
        AUTO_RECORD struct catalog_entry record = {0};
        if (catalog_load(store.state_root, *name, &record, err) == 0) {
            print_row(&record, width);
            json_array_append_new(records, record_write(&catalog_entry_record, &record));
        } else if (err->code != ERR_NOT_FOUND) {
            print_row(&(struct catalog_entry){.name = *name, .id = "", .detail = err->message}, width);
            json_array_append_new(records, json_pack("{s:o, s:o}", "name", json_text(*name), "detail",
                                                     json_text(err->message)));
        }
    }
    return output_result(records);
}

static int check_unused(const char *name, const char *id, struct error *err)
{
    AUTO_STRV char **sandboxes = NULL;
    if (store_list(&sandboxes, err) < 0)
        return -1;
    for (char **sandbox = sandboxes; *sandbox; sandbox++) {
        AUTO_SITE struct site site = SITE_INIT;
        if (site_read(&site, *sandbox, IGNORE_ERROR) < 0 || !site.settings->image)
            continue;
        AUTO_FREE char *template = catalog_name(site.settings->template, IGNORE_ERROR);
        if (template && streq(template, name) && streq(site.settings->image->id ?: "", id)) {
            fail(err, ERR_DENIED, "image \"%s\" is in use by sandbox \"%s\"", name, *sandbox);
            return error_hint(err, "an image stays for as long as a sandbox that was made from it");
        }
    }
    return 0;
}

/* A record that cannot be read can still be removed. */
static int remove_record(const struct image_store *store, const char *name, struct error *err)
{
    AUTO_RECORD struct catalog_entry record = {0};
    if (catalog_load(store->state_root, name, &record, err) < 0 && err->code == ERR_NOT_FOUND)
        return error_hint(err, "`hutch image ls` lists them");
    if (record.id && check_unused(name, record.id, err) < 0)
        return -1;
    AUTO_FREE char *path = catalog_record_path(name);
    /* The removal is on the disk before the layers go, so that no power cut leaves a record without them. */
    if (file_remove(store->dir_fd, path, err) < 0 && err->code != ERR_NOT_FOUND)
        return error_prefix(err, "image \"%s\"", name);
    return 0;
}

int image_rm(json_t *arguments, struct error *err)
{
    struct image_store store;
    RECORD_FROM(args_image_rm, args, arguments);
    AUTO_FREE char *name = catalog_name(args.image, err);
    if (!name || image_store_visit(&store, err) < 0)
        return -1;
    int result = remove_record(&store, name, err);
    image_store_close(&store);
    if (result < 0)
        return -1;
    AUTO_JSON json_t *removed = json_pack("{s:s, s:s}", "name", name, "state", "gone");

    output_text("removed image %s\n", name);
    return output_result(removed);
}
