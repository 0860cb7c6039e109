#include "confined/keeper/services/browser_cookies.h"

#include "lib/base/foreign_json.h"
#include "lib/base/text.h"

enum {
    FILE_VERSION = 1,
    COOKIES_MAX = 10000, /* Chromium keeps 3,300 that are not partitioned */
};

static struct profile_file *create(const struct guest_link *guest, struct cdp *cdp, const char *profile,
                                   profile_file_fn *done, void *context)
{
    struct profile_file *errand =
        profile_file_create(guest, profile, "hutch-session-cookies.json", done, context);
    errand->cdp = cdp;
    return errand;
}

static void get_cookies(struct profile_file *errand, cdp_done_fn *next)
{
    errand->call = cdp_call(errand->cdp, NULL, "Storage.getCookies", NULL, PROFILE_STEP_MS, next, errand);
}

static void write_file(void *context, json_t *result, const struct error *err)
{
    struct profile_file *errand = context;
    errand->call = NULL;
    if (err) {
        profile_file_finish(errand, NULL, err);
        return;
    }
    json_t *cookies = json_array(), *cookie;
    size_t index;
    json_array_foreach(json_object_get(result, "cookies"), index, cookie)
        if (json_get_bool(cookie, "session") && !json_get_bool(cookie, "partitionKeyOpaque"))
            json_array_append(cookies, cookie);
    AUTO_JSON json_t *record = json_pack("{si so}", "version", FILE_VERSION, "cookies", cookies);
    profile_file_write(errand, record);
}

struct profile_file *session_cookies_save(const struct guest_link *guest, struct cdp *cdp,
                                          const char *profile, profile_file_fn *done, void *context)
{
    struct profile_file *errand = create(guest, cdp, profile, done, context);
    get_cookies(errand, write_file);
    return errand;
}

static char *identity(const json_t *cookie)
{
    return xasprintf("%s\n%s\n%s\n%s", json_get_string(cookie, "name", ""),
                     json_get_string(cookie, "domain", ""), json_get_string(cookie, "path", ""),
                     json_get_string(json_object_get(cookie, "partitionKey"), "topLevelSite", ""));
}

/* After a crash the file is older than Chromium's own store, whose cookies therefore win. */
static void set_missing(void *context, json_t *result, const struct error *err)
{
    struct profile_file *errand = context;
    errand->call = NULL;
    AUTO_JSON json_t *record = json_load_foreign(buf_text(&errand->text), errand->text.length);
    struct error unreadable;
    if (err || json_get_integer(record, "version", 0) != FILE_VERSION) {
        fail(&unreadable, ERR_INVALID_ARGUMENT, "%s is damaged, or from a newer Hutch", errand->path);
        profile_file_finish(errand, NULL, err ?: &unreadable);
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
    json_array_foreach(json_object_get(record, "cookies"), index, cookie) {
        AUTO_FREE char *key = identity(cookie);
        json_object_del(cookie, "expires");
        if (index < COOKIES_MAX && !json_object_get(present, key))
            cdp_send(errand->cdp, NULL, "Storage.setCookies", json_pack("{s[O]}", "cookies", cookie));
    }
    get_cookies(errand, profile_file_finish); /* the store answers in order, so they are all set by then */
}

static void on_read(struct profile_file *errand)
{
    if (errand->text.length > 0)
        get_cookies(errand, set_missing);
    else
        profile_file_finish(errand, NULL, NULL);
}

struct profile_file *session_cookies_restore(const struct guest_link *guest, struct cdp *cdp,
                                             const char *profile, profile_file_fn *done, void *context)
{
    struct profile_file *errand = create(guest, cdp, profile, done, context);
    profile_file_read(errand, on_read);
    return errand;
}
