#include "confined/keeper/services/browser_profile.h"

#include "lib/base/foreign_json.h"
#include "model/protocol/guest_files.h"
#include "model/protocol/inside.h"

#include <stdio.h>
#include <string.h>

#define COOKIE_FILE "hutch-session-cookies.json"

enum {
    FILE_MAX = 16 << 20,
    STEP_MS = 15000,
    READ_MS = 60000,
    COOKIES_VERSION = 1,
    COOKIES_MAX = 10000, /* Chromium keeps 3,300 that are not partitioned */
};

RECORD(cookie_file, (INTEGER, version), (JSON, cookies));
/* What we look at in one of CDP's cookies, which is stored whole. */
RECORD(cookie, (TEXT, name, .otherwise_text = ""), (TEXT, domain, .otherwise_text = ""),
       (TEXT, path, .otherwise_text = ""), (BOOL, session), (JSON, partition, .key = "partitionKey"),
       (BOOL, is_opaque, .key = "partitionKeyOpaque"));

void profile_work_cancel(struct profile_work *work)
{
    steps_cancel(&work->steps);
    json_decref(TAKE(work->stored));
}

static void begin(struct profile_work *work, const char *name)
{
    work->steps.context = work;
    snprintf(work->path, sizeof(work->path), "%s/%s", work->profile, name);
}

static void finish(void *context, json_t *result, const struct error *err)
{
    struct profile_work *work = context;
    profile_work_cancel(work);
    work->done(err);
}

static void read_file(struct profile_work *work, channel_done_fn *next)
{
    json_t *request = GUEST_FILE_REQUEST("file_read", .user = SERVICE_USER, .path = work->path,
                                         .limit = FILE_MAX + 1, .size = -1);
    work->reading = command_await(
        work->keeper, (struct command_plan){request, .deadline_ms = READ_MS, .head_max = FILE_MAX + 1},
        &work->steps, next);
}

/* Fills `stored` if the file is JSON. A missing one reads as empty. Any other failure ends the work: false.
 */
static bool take_file(struct profile_work *work, const struct error *err)
{
    const struct buf *text = &work->reading->output[LANE_MAIN].head;
    struct error why;
    if (text->length > FILE_MAX) {
        fail(&why, ERR_TOO_LARGE, "%s is over %d MiB", work->path, FILE_MAX >> 20);
    } else if (err && err->code != ERR_NOT_FOUND) {
        why = *err;
    } else if (json_has_too_many_values(buf_text(text), text->length)) {
        fail(&why, ERR_TOO_LARGE, "%s has over %d values", work->path, FOREIGN_VALUES_MAX);
    } else {
        work->stored = json_load_foreign(buf_text(text), text->length);
        return true;
    }
    finish(work, NULL, &why);
    return false;
}

/* Replaces the file, and ends the work. */
static void write_file(struct profile_work *work, const json_t *content)
{
    AUTO_FREE char *text = json_dumps(content, JSON_COMPACT);
    json_t *request = GUEST_FILE_REQUEST("file_write", .user = SERVICE_USER, .path = work->path,
                                         .size = (int64_t)strlen(text));
    command_await(
        work->keeper,
        (struct command_plan){request, .deadline_ms = STEP_MS, .input = text, .input_length = strlen(text)},
        &work->steps, finish);
}

/* What a person typed would show in these offers, and in later suggestions, to the agent who comes next. */
static void amend_preferences(void *context, json_t *result, const struct error *err)
{
    struct profile_work *work = context;
    if (!take_file(work, err))
        return;
    AUTO_JSON json_t *ours = json_pack("{sb s{sb} s{sb sb}}", "credentials_enable_service", false, "profile",
                                       "password_manager_leak_detection", false, "autofill",
                                       "profile_enabled", false, "credit_card_enabled", false);
    /* Chromium, too, begins again when the file is damaged. */
    AUTO_JSON json_t *new = json_is_object(work->stored) ? json_deep_copy(work->stored) : json_object();
    json_object_update_recursive(new, ours);
    if (json_equal(work->stored, new))
        finish(work, NULL, NULL);
    else
        write_file(work, new);
}

void profile_enforce_preferences(struct profile_work *work)
{
    begin(work, "Default/Preferences");
    read_file(work, amend_preferences);
}

static void cancel_call(void *call)
{
    cdp_cancel(call);
}

static void get_cookies(struct profile_work *work, channel_done_fn *next)
{
    steps_await(&work->steps, cancel_call,
                cdp_call(work->cdp, NULL, "Storage.getCookies", NULL, STEP_MS, steps_resume, &work->steps),
                next);
}

static void write_cookies(void *context, json_t *result, const struct error *err)
{
    AUTO_JSON json_t *cookies = json_array();
    size_t index;
    json_t *whole;
    json_array_foreach(json_object_get(result, "cookies"), index, whole) {
        RECORD_FROM(cookie, cookie, whole);
        if (cookie.session && !cookie.is_opaque)
            json_array_append(cookies, whole);
    }
    AUTO_JSON json_t *content = RECORD_JSON(cookie_file, .version = COOKIES_VERSION, .cookies = cookies);
    if (err)
        finish(context, NULL, err);
    else
        write_file(context, content);
}

void profile_save_cookies(struct profile_work *work)
{
    begin(work, COOKIE_FILE);
    get_cookies(work, write_cookies);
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
    struct profile_work *work = context;
    RECORD_FROM(cookie_file, stored, work->stored);
    if (err || stored.version != COOKIES_VERSION) {
        finish(work, NULL,
               err ?: FAILURE(ERR_INVALID_ARGUMENT, "%s is damaged, or from a newer Hutch", work->path));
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
            cdp_send(work->cdp, NULL, "Storage.setCookies", json_pack("{s[O]}", "cookies", cookie));
    }
    get_cookies(work, finish); /* the store answers in order, so they are all set by then */
}

static void on_cookies_read(void *context, json_t *result, const struct error *err)
{
    struct profile_work *work = context;
    if (!take_file(work, err))
        return;
    if (work->reading->output[LANE_MAIN].total > 0)
        get_cookies(work, set_missing);
    else
        finish(work, NULL, NULL);
}

void profile_restore_cookies(struct profile_work *work)
{
    begin(work, COOKIE_FILE);
    read_file(work, on_cookies_read);
}
