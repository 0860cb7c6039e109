#include "confined/keeper/services/browser_cookies.h"

#include "lib/base/foreign_json.h"
#include "lib/base/record.h"
#include "lib/base/text.h"

enum {
    FILE_VERSION = 1,
    COOKIES_MAX = 10000, /* Chromium keeps 3,300 that are not partitioned */
};

RECORD(cookie_file, (INTEGER, version), (JSON, cookies));
/* What we look at in one of CDP's cookies, which is stored whole. */
RECORD(cookie, (TEXT, name, .otherwise_text = ""), (TEXT, domain, .otherwise_text = ""),
       (TEXT, path, .otherwise_text = ""), (BOOL, session), (JSON, partition, .key = "partitionKey"),
       (BOOL, is_opaque, .key = "partitionKeyOpaque"));

static struct profile_file *create(const struct guest_link *guest, struct cdp *cdp, const char *profile,
                                   profile_file_fn *done)
{
    struct profile_file *file = profile_file_create(guest, profile, "hutch-session-cookies.json", done);
    file->cdp = cdp;
    return file;
}

static void get_cookies(struct profile_file *file, cdp_done_fn *next)
{
    file->call = cdp_call(file->cdp, NULL, "Storage.getCookies", NULL, PROFILE_STEP_MS, next, file);
}

static void write_file(void *context, json_t *result, const struct error *err)
{
    struct profile_file *file = context;
    file->call = NULL;
    if (err) {
        profile_file_finish(file, NULL, err);
        return;
    }
    AUTO_JSON json_t *cookies = json_array();
    size_t index;
    json_t *whole;
    json_array_foreach(json_object_get(result, "cookies"), index, whole) {
        RECORD_FROM(cookie, cookie, whole);
        if (cookie.session && !cookie.is_opaque)
            json_array_append(cookies, whole);
    }
    AUTO_JSON json_t *record = RECORD_JSON(cookie_file, .version = FILE_VERSION, .cookies = cookies);
    profile_file_write(file, record);
}

struct profile_file *session_cookies_save(const struct guest_link *guest, struct cdp *cdp,
                                          const char *profile, profile_file_fn *done)
{
    struct profile_file *file = create(guest, cdp, profile, done);
    get_cookies(file, write_file);
    return file;
}

static char *identity(const json_t *whole)
{
    RECORD_FROM(cookie, cookie, whole);
    return xasprintf("%s\n%s\n%s\n%s", cookie.name, cookie.domain, cookie.path,
                     json_get_string(cookie.partition, "topLevelSite", ""));
}

/* After a crash the file is older than Chromium's own store, whose cookies therefore win. */
static void set_missing(void *context, json_t *result, const struct error *err)
{
    struct profile_file *file = context;
    file->call = NULL;
    AUTO_JSON json_t *record = json_load_foreign(buf_text(&file->text), file->text.length);
    RECORD_FROM(cookie_file, stored, record);
    struct error unreadable;
    if (err || stored.version != FILE_VERSION) {
        fail(&unreadable, ERR_INVALID_ARGUMENT, "%s is damaged, or from a newer Hutch", file->path);
        profile_file_finish(file, NULL, err ?: &unreadable);
        return;
    }
    AUTO_JSON json_t *present = json_object();
    size_t index;
    json_t *cookie;
    json_array_foreach(json_object_get(result, "cookies"), index, cookie) {
        AUTO_FREE char *key = identity(cookie);
        json_object_set_new(present, key, json_true());
    }
    /* One at a time, because Chromium refuses a whole list for one cookie that it dislikes. */
    json_array_foreach(stored.cookies, index, cookie) {
        AUTO_FREE char *key = identity(cookie);
        json_object_del(cookie, "expires");
        if (index < COOKIES_MAX && !json_object_get(present, key))
            cdp_send(file->cdp, NULL, "Storage.setCookies", json_pack("{s[O]}", "cookies", cookie));
    }
    get_cookies(file, profile_file_finish); /* the store answers in order, so they are all set by then */
}

static void on_read(struct profile_file *file)
{
    if (file->text.length > 0)
        get_cookies(file, set_missing);
    else
        profile_file_finish(file, NULL, NULL);
}

struct profile_file *session_cookies_restore(const struct guest_link *guest, struct cdp *cdp,
                                             const char *profile, profile_file_fn *done)
{
    struct profile_file *file = create(guest, cdp, profile, done);
    profile_file_read(file, on_read);
    return file;
}
