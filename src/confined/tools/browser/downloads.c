/*
 * Chromium writes each download into a staging folder under its id. Finished ones then take turns: each is
 * moved to its own name, and copied to the host. The list is stored at every step, for a later keeper.
 *
 * Chromium forgets the download settings of a CDP connection that ends, so only ours may make any. It also
 * reports a download only to the connections that saw it begin, so a later keeper has to look for itself.
 */
#include "confined/tools/browser/downloads.h"

#include "confined/tools/browser/download_copy.h"
#include "confined/tools/browser/download_name.h"
#include "confined/tools/browser/download_room.h"
#include "confined/tools/core/excerpt.h"
#include "confined/tools/core/job.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "model/protocol/inside.h"

#include <sys/param.h>
#include <unistd.h>

#define FOLDER "%s/Downloads" /* in the home of the browser's user */
#define STAGING FOLDER "/.partial"
#define LIST_FILE "downloads.json"

enum {
    LIST_VERSION = 1,
    LISTED_MAX = 1000,
    TEXT_MAX = 1024,
    ID_MAX = 64,
    CLASHES_MAX = 1000, /* names that turn out to be taken inside, for one download */
    STEP_MS = 30000,
    LOOK_AGAIN_MS = 250,
    FINISH_MS = 20000,
};

enum stage {
    RECEIVING,
    UNWATCHED, /* receiving, as far as we know, but no event will tell of its end */
    RECEIVED,
    MOVING, /* its name is chosen, and the move may have happened */
    COPYING,
    COMPLETED,
    CANCELED,
    FAILED,
};

static const char *const stage_names[] = {"receiving", "unwatched", "received", "moving",
                                          "copying",   "completed", "canceled", "failed"};

struct downloads {
    struct downloads_setup setup;
    char *artifacts_dir, *host_folder;
    struct download_room room;
    json_t *list;    /* by id, oldest first: {stage, suggested, name, url, bytes, detail} */
    struct cdp *cdp; /* NULL while detached */
    struct cdp_subscription *subscriptions[2];
    struct timer *turn, *deadline;
    struct timer *saving; /* a burst of events is stored once */

    /* The download whose turn it is. */
    json_t *current;
    int64_t number; /* the least that its name may yet get */
    int clashes;
    struct channel *request;
    struct download_copy *copy;

    /* Of a stop. */
    bool stopping;
    struct timer *grace;
    loop_fn *arrived;
    void *arrived_context;
    json_t *cut_short;
    bool has_unsaved;
    struct error unsaved; /* the first */
    downloads_done_fn *finished;
    void *finished_context;
};

static enum stage stage_of(const json_t *entry)
{
    enum stage stage = RECEIVING;
    while (stage < FAILED && !streq(stage_names[stage], json_get_string(entry, "stage", "")))
        stage++;
    return stage;
}

static void set_stage(json_t *entry, enum stage stage)
{
    json_object_set_new(entry, "stage", json_string(stage_names[stage]));
}

static void save(void *context)
{
    struct downloads *self = context;
    struct error err;
    timer_stop(self->saving);
    AUTO_JSON json_t *record = json_pack("{si sO}", "version", LIST_VERSION, "downloads", self->list);
    if (json_write_file(self->setup.guest->site.dir_fd, LIST_FILE, record, false, &err) < 0)
        log_line("%s", err.message);
}

static json_t *first_between(const struct downloads *self, enum stage first, enum stage last)
{
    const char *id;
    json_t *entry;
    json_object_foreach(self->list, id, entry) {
        enum stage stage = stage_of(entry);
        if (stage >= first && stage <= last)
            return entry;
    }
    return NULL;
}

static void restage_all(struct downloads *self, enum stage from, enum stage to)
{
    const char *id;
    json_t *entry;
    json_object_foreach(self->list, id, entry)
        if (stage_of(entry) == from)
            set_stage(entry, to);
}

static const char *home(const struct downloads *self)
{
    return self->setup.guest->service_home;
}

static char *path_inside(const struct downloads *self, const json_t *entry)
{
    return xasprintf(FOLDER "/%s", home(self), json_get_string(entry, "name", ""));
}

/* The host's failure to write it is an error of the stop. One that the sandbox caused is only named. */
static void note_unsaved(struct downloads *self, const json_t *entry, const struct error *err)
{
    const char *name = json_get_string(entry, "name", ""), *detail = json_get_string(entry, "detail", "");
    log_line("the download \"%s\" %s", name, detail);
    if (err->errnum != 0 && !self->has_unsaved) {
        self->has_unsaved = true;
        fail(&self->unsaved, ERR_UNAVAILABLE, "the download \"%s\" %s", name, detail);
        error_hint(&self->unsaved, "it is in the sandbox's ~/Downloads, from where hutch cp fetches it");
    } else if (json_array_size(self->cut_short) < LISTED_MAX) {
        json_array_append_new(self->cut_short,
                              json_sprintf("the copy of the download \"%s\", which %s", name, detail));
    }
}

static void end_turn(struct downloads *self, enum stage stage, const char *what, const struct error *err)
{
    json_t *entry = TAKE(self->current);
    if (err) {
        AUTO_FREE char *detail = xasprintf("%s: %s", what, err->message);
        json_object_set_new(entry, "detail", json_text(detail));
        note_unsaved(self, entry, err);
    }
    set_stage(entry, stage);
    save(self);
    timer_start(self->turn, 0);
}

static void on_copied(void *context, uint64_t bytes, const struct error *err)
{
    struct downloads *self = context;
    self->copy = NULL;
    if (!err)
        json_object_set_new(self->current, "bytes", json_integer((json_int_t)bytes));
    end_turn(self, COMPLETED, "was not copied to the host", err);
}

static void copy_out(struct downloads *self)
{
    AUTO_FREE char *path = path_inside(self, self->current);
    set_stage(self->current, COPYING);
    const struct site *site = &self->setup.guest->site;
    download_room_measure(&self->room, self->host_folder, site->dir_fd);
    self->copy = download_copy_start(
        self->setup.guest->mux, path, &(struct artifacts){site, self->artifacts_dir, self->setup.move_in},
        json_get_string(self->current, "name", ""), &self->room, on_copied, self);
}

/* Passes over the names that the host has, so that both copies get the same one. */
static void choose_name(struct downloads *self)
{
    const char *suggested = json_get_string(self->current, "suggested", "");
    self->number = download_free_copy(self->host_folder, suggested, self->number);
    AUTO_FREE char *name = download_name(suggested, self->number++);
    json_object_set_new(self->current, "name", json_string(name));
    set_stage(self->current, MOVING);
    save(self);
}

static channel_done_fn on_moved;

static void move(struct downloads *self)
{
    AUTO_FREE char *from = xasprintf(STAGING "/%s", home(self), json_get_string(self->current, "id", ""));
    AUTO_FREE char *to = path_inside(self, self->current);
    self->request =
        mux_call(self->setup.guest->mux,
                 json_pack("{ss ss ss ss}", "op", "file_move", "user", SERVICE_USER, "from", from, "to", to),
                 STEP_MS, on_moved, self);
}

static void on_moved(void *context, json_t *result, const struct error *err)
{
    struct downloads *self = context;
    self->request = NULL;
    bool moved_by_earlier_keeper = err && err->code == ERR_NOT_FOUND && self->number == 0;
    if (!err || moved_by_earlier_keeper) {
        copy_out(self);
    } else if (err->code == ERR_ALREADY_EXISTS && ++self->clashes < CLASHES_MAX) {
        choose_name(self);
        move(self);
    } else if (err->code == ERR_NOT_FOUND) {
        end_turn(self, CANCELED, NULL, NULL);
    } else {
        end_turn(self, FAILED, "was not saved", err);
    }
}

static void on_looked(void *context, json_t *result, const struct error *err)
{
    struct downloads *self = context;
    json_t *entry = TAKE(self->current);
    self->request = NULL;
    bool still_receiving = json_get_integer(result, "exit_code", 1) == 0 && !self->finished;
    if (!still_receiving)
        set_stage(entry, RECEIVED);
    json_object_set_new(entry, "looked_ms", json_integer(loop_now()));
    timer_start(self->turn, 0);
}

/* Looks at the first that is due, or has the turn come again when one may be. */
static void look_at_unwatched(struct downloads *self)
{
    const char *id;
    json_t *entry;
    json_object_foreach(self->list, id, entry) {
        if (stage_of(entry) != UNWATCHED)
            continue;
        if (loop_now() - json_get_integer(entry, "looked_ms", 0) < LOOK_AGAIN_MS) {
            timer_start(self->turn, LOOK_AGAIN_MS);
            continue;
        }
        self->current = entry;
        self->request =
            mux_call(self->setup.guest->mux,
                     json_pack("{ss ss s[sso] ss}", "op", "exec", "user", SERVICE_USER, "argv", "test", "-e",
                               json_sprintf(STAGING "/%s.crdownload", home(self), id), "cwd", "/"),
                     STEP_MS, on_looked, self);
        return;
    }
}

static void list_cut_short(struct downloads *self)
{
    const char *id;
    json_t *entry;
    json_object_foreach(self->list, id, entry) {
        const char *name = json_get_string(entry, "name", "");
        if (stage_of(entry) < COMPLETED)
            json_array_append_new(self->cut_short,
                                  json_sprintf("the copy of the download \"%s\" to the host", name));
        else if (stage_of(entry) == CANCELED && json_get_bool(entry, "awaited"))
            json_array_append_new(self->cut_short,
                                  json_sprintf("the download \"%s\", after %lld bytes", name,
                                               (long long)json_get_integer(entry, "bytes", 0)));
    }
}

static void destroy(void *context)
{
    struct downloads *self = context;
    if (self->stopping)
        list_cut_short(self);
    timer_destroy(self->grace);
    channel_cancel(self->request);
    download_copy_cancel(self->copy);
    timer_destroy(self->saving);
    timer_destroy(self->turn);
    timer_destroy(self->deadline);
    json_decref(self->list);
    free(self->host_folder);
    free(self->artifacts_dir);
    struct downloads ended = *self;
    free(self);
    ended.finished(ended.finished_context, ended.cut_short, ended.has_unsaved ? &ended.unsaved : NULL);
    json_decref(ended.cut_short);
}

/* `why` may be NULL. */
static void cancel(struct downloads *self, json_t *entry, const char *why)
{
    cdp_send(self->cdp, NULL, "Browser.cancelDownload",
             json_pack("{sO*}", "guid", json_object_get(entry, "id")));
    if (why) {
        json_object_set_new(entry, "detail", json_text(why));
        set_stage(entry, CANCELED);
    }
}

/* One that ends just now is still kept: downloads_finish() looks for its file. */
static void end_grace(void *context)
{
    struct downloads *self = context;
    const char *id;
    json_t *entry;
    json_object_foreach(self->list, id, entry)
        if (stage_of(entry) <= UNWATCHED)
            cancel(self, entry, NULL);
    timer_stop(self->grace);
    TAKE(self->arrived)(self->arrived_context);
}

bool downloads_await(struct downloads *self, int64_t grace_ms, loop_fn *fn, void *context)
{
    const char *id;
    json_t *entry;
    self->stopping = true;
    json_object_foreach(self->list, id, entry)
        if (stage_of(entry) <= UNWATCHED)
            json_object_set_new(entry, "awaited", json_true());
    if (!first_between(self, RECEIVING, UNWATCHED))
        return false;
    self->arrived = fn;
    self->arrived_context = context;
    timer_start(self->grace, grace_ms);
    return true;
}

static void on_turn(void *context)
{
    struct downloads *self = context;
    if (self->arrived && !first_between(self, RECEIVING, UNWATCHED))
        end_grace(self);
    if (self->current)
        return;
    if (self->finished)
        restage_all(self, UNWATCHED, RECEIVED);
    self->current = first_between(self, RECEIVED, COPYING);
    self->number = self->clashes = 0;
    if (self->current) {
        if (stage_of(self->current) == RECEIVED)
            choose_name(self);
        move(self);
    } else if (self->finished) {
        destroy(self);
    } else {
        look_at_unwatched(self);
    }
}

static bool make_room(struct downloads *self)
{
    if (json_object_size(self->list) < LISTED_MAX)
        return true;
    AUTO_JSON json_t *oldest = json_incref(first_between(self, COMPLETED, FAILED));
    return oldest && json_object_del(self->list, json_get_string(oldest, "id", "")) == 0;
}

/* Whether the host can keep all the downloads that are under way. They take room inside until they stop. */
static bool all_fit(struct downloads *self)
{
    download_room_measure(&self->room, self->host_folder, self->setup.guest->site.dir_fd);
    int64_t left = self->room.bytes;
    const char *id;
    json_t *entry;
    json_object_foreach(self->list, id, entry)
        if (stage_of(entry) < COPYING && left > 0)
            left -= MAX(json_get_integer(entry, "bytes", 0), 0);
    return left > 0;
}

static void on_begin(void *context, const char *session, json_t *params)
{
    struct downloads *self = context;
    const char *id = json_get_string(params, "guid", "");
    size_t length = strspn(id, "0123456789abcdefABCDEF-");
    if (length == 0 || length > ID_MAX || id[length] || json_object_get(self->list, id))
        return;
    self->setup.announce(self->setup.context, "Browser.downloadWillBegin", params);
    AUTO_FREE char *name = download_name(json_get_string(params, "suggestedFilename", ""), 0);
    json_t *entry = json_pack("{ss ss ss so si}", "id", id, "suggested", name, "name", name, "url",
                              excerpt_of_member(params, "url", TEXT_MAX), "bytes", 0);
    if (!make_room(self)) {
        cancel(self, entry, NULL);
        json_decref(entry);
        return;
    }
    set_stage(entry, RECEIVING);
    if (self->setup.blocked)
        cancel(self, entry, "the browser was started with --no-downloads");
    else if (!all_fit(self))
        cancel(self, entry, self->room.beyond.message);
    else if (self->stopping)
        json_object_set_new(entry, "awaited", json_true());
    json_object_set_new(self->list, id, entry);
    timer_start(self->saving, 0);
}

static void on_progress(void *context, const char *session, json_t *params)
{
    struct downloads *self = context;
    self->setup.announce(self->setup.context, "Browser.downloadProgress", params);
    json_t *entry = json_object_get(self->list, json_get_string(params, "guid", ""));
    if (!entry || stage_of(entry) != RECEIVING)
        return;
    const char *state = json_get_string(params, "state", "");
    if (!streq(state, "canceled")) /* Chromium has by then dropped what it had */
        json_object_set_new(entry, "bytes", json_integer(json_get_integer(params, "receivedBytes", 0)));
    if (!streq(state, "inProgress"))
        set_stage(entry, streq(state, "completed") ? RECEIVED : CANCELED);
    else if (all_fit(self))
        return;
    else
        cancel(self, entry, self->room.beyond.message);
    timer_start(self->saving, 0);
    timer_start(self->turn, 0);
}

/* `browser_context` is NULL for the default one. */
static void set_behaviour(struct downloads *self, const char *browser_context)
{
    cdp_send(self->cdp, NULL, "Browser.setDownloadBehavior",
             json_pack("{ss so sb ss*}", "behavior", self->setup.blocked ? "deny" : "allowAndName",
                       "downloadPath", json_sprintf(STAGING, home(self)), "eventsEnabled", true,
                       "browserContextId", browser_context));
}

/* No event tells of a new context, but nothing can be downloaded there before its first tab is let run. */
static void on_tab(void *context, enum tab_event event, const struct tab *tab)
{
    struct downloads *self = context;
    if (event == TAB_OPENED && self->cdp)
        set_behaviour(self, *tab->context ? tab->context : NULL);
}

static const struct {
    const char *method;
    cdp_event_fn *fn;
} events[] = {
    {"Browser.downloadWillBegin", on_begin},
    {"Browser.downloadProgress", on_progress},
};

void downloads_attach(struct downloads *self, struct page *page)
{
    struct cdp *cdp = self->cdp = page_cdp(page);
    page_observe(page, on_tab, self);
    FOR_EACH(event, events)
        self->subscriptions[event - events] = cdp_subscribe(cdp, event->method, event->fn, self);
    set_behaviour(self, NULL);
}

void downloads_detach(struct downloads *self)
{
    FOR_EACH(subscription, self->subscriptions)
        cdp_unsubscribe(TAKE(*subscription));
    self->cdp = NULL;
    self->arrived = NULL;
    timer_stop(self->grace);
}

static json_t *stored_list(const struct site *site)
{
    struct error err;
    AUTO_JSON json_t *record = NULL;
    if (json_read_file(site->dir_fd, LIST_FILE, LIST_VERSION, &record, &err) < 0 && err.code != ERR_NOT_FOUND)
        log_line("%s", err.message);
    json_t *list = json_object_get(record, "downloads");
    return json_is_object(list) ? json_incref(list) : json_object();
}

struct downloads *downloads_create(const struct downloads_setup *setup)
{
    struct downloads *self = NEW(struct downloads);
    *self = (struct downloads){
        .setup = *setup,
        .artifacts_dir = xstrdup(setup->artifacts_dir),
        .grace = timer_new(end_grace, self),
        .cut_short = json_array(),
        .host_folder = xasprintf("%s/" DOWNLOADS_FOLDER, setup->artifacts_dir),
        .turn = timer_new(on_turn, self),
        .deadline = timer_new(destroy, self),
        .saving = timer_new(save, self),
    };
    if (!setup->resume)
        unlinkat(setup->guest->site.dir_fd, LIST_FILE, 0);
    self->list = stored_list(&setup->guest->site);
    restage_all(self, RECEIVING, UNWATCHED);
    timer_start(self->turn, 0);
    return self;
}

void downloads_finish(struct downloads *self, downloads_done_fn *done, void *context)
{
    self->finished = done;
    self->finished_context = context;
    restage_all(self, RECEIVING, UNWATCHED);
    timer_start(self->deadline, FINISH_MS);
    timer_start(self->turn, 0);
}

static void list_downloads(struct job *job)
{
    json_t *list = json_array(), *entry;
    const char *id;
    json_object_foreach(job->computer->downloads->list, id, entry) {
        enum stage stage = stage_of(entry);
        AUTO_FREE char *path = stage == COMPLETED ? path_inside(job->computer->downloads, entry) : NULL;
        json_array_append_new(list,
                              json_pack("{ss ss? ss ss sI sO*}", "name", json_get_string(entry, "name", ""),
                                        "path", path, "url", json_get_string(entry, "url", ""), "state",
                                        stage < COMPLETED ? "in_progress" : stage_names[stage], "bytes",
                                        (json_int_t)json_get_integer(entry, "bytes", 0), "detail",
                                        json_object_get(entry, "detail")));
    }
    job_finish(job, json_pack("{so}", "downloads", list));
}

const struct tool download_tools[] = {
    {"browser_downloads", list_downloads, TOOL_BROWSER | TOOL_DESPITE_DIALOG},
    {0},
};
