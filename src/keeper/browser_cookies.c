#include "keeper/browser_cookies.h"

#include "base/foreign_json.h"
#include "base/inside.h"
#include "base/log.h"
#include "base/text.h"

enum {
    FILE_VERSION = 1,
    FILE_MAX = 16 << 20,
    COOKIES_MAX = 10000, /* Chromium keeps 3,300 that are not partitioned */
    STEP_MS = 15000,
};

struct cookie_errand {
    struct cdp *cdp;
    struct cdp_call *call;
    const struct guest_link *guest;
    struct channel *request;
    struct stream *input;
    struct buf text;
    char *path;
    cookie_errand_fn *done;
    void *context;
};

void cookie_errand_cancel(struct cookie_errand *errand)
{
    if (!errand)
        return;
    cdp_cancel(errand->call);
    channel_cancel(errand->request);
    stream_abort(errand->input);
    buf_clear(&errand->text);
    free(errand->path);
    free(errand);
}

static void finish(void *context, json_t *result, const struct error *err)
{
    struct cookie_errand *errand = context, ended = *errand;
    if (err)
        log_line("session cookies were lost: %s", err->message);
    errand->call = NULL;
    errand->request = NULL;
    cookie_errand_cancel(errand);
    ended.done(ended.context);
}

static struct cookie_errand *create(const struct guest_link *guest, struct cdp *cdp, const char *profile,
                                    cookie_errand_fn *done, void *context)
{
    struct cookie_errand *errand = NEW(struct cookie_errand);
    *errand = (struct cookie_errand){
        .guest = guest,
        .cdp = cdp,
        .path = xasprintf("%s/hutch-session-cookies.json", profile),
        .done = done,
        .context = context,
    };
    return errand;
}

static void get_cookies(struct cookie_errand *errand, cdp_done_fn *next)
{
    errand->call = cdp_call(errand->cdp, NULL, "Storage.getCookies", NULL, STEP_MS, next, errand);
}

static void write_file(void *context, json_t *result, const struct error *err)
{
    struct cookie_errand *errand = context;
    errand->call = NULL;
    if (err) {
        finish(errand, NULL, err);
        return;
    }
    json_t *cookies = json_array(), *cookie;
    size_t index;
    json_array_foreach(json_object_get(result, "cookies"), index, cookie)
        if (json_get_bool(cookie, "session") && !json_get_bool(cookie, "partitionKeyOpaque"))
            json_array_append(cookies, cookie);
    AUTO_JSON json_t *record = json_pack("{si so}", "version", FILE_VERSION, "cookies", cookies);
    AUTO_FREE char *text = json_dumps(record, JSON_COMPACT);
    errand->request = mux_call(errand->guest->mux,
                               json_pack("{ss ss ss sI}", "op", "file_write", "user", SERVICE_USER, "path",
                                         errand->path, "size", (json_int_t)strlen(text)),
                               STEP_MS, finish, errand);
    struct stream *lane = channel_lane(errand->request, LANE_MAIN);
    stream_write_text(lane, text);
    stream_close(lane);
}

struct cookie_errand *session_cookies_save(const struct guest_link *guest, struct cdp *cdp,
                                           const char *profile, cookie_errand_fn *done, void *context)
{
    struct cookie_errand *errand = create(guest, cdp, profile, done, context);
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
    struct cookie_errand *errand = context;
    errand->call = NULL;
    AUTO_JSON json_t *record = json_load_foreign(buf_text(&errand->text), errand->text.length);
    struct error unreadable;
    if (err || json_get_integer(record, "version", 0) != FILE_VERSION) {
        fail(&unreadable, ERR_INVALID_ARGUMENT, "%s is damaged, or from a newer Hutch", errand->path);
        finish(errand, NULL, err ?: &unreadable);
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
    get_cookies(errand, finish); /* the store answers in order, so they are all set by then */
}

static void on_input(void *context)
{
    struct cookie_errand *errand = context;
    const char *data;
    size_t length = stream_peek(errand->input, &data);
    if (length > 0)
        buf_append(&errand->text, data, length);
    stream_consume(errand->input, length);
    if (!stream_ended(errand->input) && errand->text.length <= FILE_MAX)
        return;
    stream_abort(TAKE(errand->input));
    if (errand->text.length > 0)
        get_cookies(errand, set_missing);
    else
        finish(errand, NULL, NULL);
}

struct cookie_errand *session_cookies_restore(const struct guest_link *guest, struct cdp *cdp,
                                              const char *profile, cookie_errand_fn *done, void *context)
{
    struct cookie_errand *errand = create(guest, cdp, profile, done, context);
    errand->input = mux_dial(guest->mux, json_pack("{ss ss ss si}", "op", "file_read", "user", SERVICE_USER,
                                                   "path", errand->path, "limit", FILE_MAX));
    stream_watch(errand->input, on_input, errand);
    return errand;
}
