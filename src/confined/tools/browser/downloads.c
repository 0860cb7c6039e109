/*
 * Chromium writes each download into a staging folder under its id. Finished ones then take turns: each is
 * moved to its own name, and copied to the host. The list is stored at every step, for a later keeper.
 *
 * Chromium forgets the download settings of a CDP connection that ends, so only ours may make any. It also
 * reports a download only to the connections that saw it begin, so a later keeper has to look for itself.
 */
#include "confined/tools/browser/downloads.h"

#include "confined/link/monitor.h"
#include "confined/tools/browser/download_copy.h"
#include "confined/tools/browser/download_name.h"
#include "confined/tools/core/job.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "model/protocol/guest_files.h"
#include "model/protocol/inside.h"

#include <sys/param.h>
#include <unistd.h>

#define FOLDER "%s/Downloads" /* in the home of the browser's user */
#define STAGING FOLDER "/.partial"

enum {
    LIST_VERSION = 1,
    LISTED_MAX = 1000,
    TEXT_MAX = 1024,
    ID_MAX = 64,
    ROOM_FRESH_MS = 100, /* a page decides how often we would ask */
    CLASHES_MAX = 1000,  /* names that turn out to be taken inside, for one download */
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

RECORD(stored_download, (TEXT, id, .required = true), (TEXT, stage, .required = true),
       (TEXT, suggested, .required = true), (TEXT, name, .required = true), (TEXT, url, .required = true),
       (INTEGER, bytes), (TEXT, detail));
/* Of Browser.downloadWillBegin and downloadProgress. */
RECORD(download_event, (TEXT, guid, .required = true),
       (TEXT, suggested, .key = "suggestedFilename", .required = true), (TEXT, url, .required = true),
       (TEXT, state, .required = true), (INTEGER, bytes, .key = "receivedBytes"));

struct download {
    TAILQ_ENTRY(download) link;
    enum stage stage;
    char *id, *suggested, *name, *url, *detail;
    int64_t bytes, looked_ms;
    bool awaited;    /* by a stop */
    bool needs_room; /* it has grown since the room was measured */
};

struct downloads {
    struct downloads_setup setup;
    char *host_folder;
    struct monitor_room room;
    int64_t measured_at;
    struct channel *measuring;
    TAILQ_HEAD(, download) list; /* the oldest first */
    size_t count;
    struct cdp *cdp; /* NULL while detached */
    struct timer *turn, *deadline;
    struct timer *saving; /* a burst of events is stored once */

    /* The download whose turn it is. */
    struct download *current;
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

static struct download *add_download(struct downloads *self, const struct stored_download *stored)
{
    struct download *entry = NEW(struct download);
    *entry = (struct download){.id = xstrdup(stored->id),
                               .suggested = xstrdup(stored->suggested),
                               .name = xstrdup(stored->name),
                               .url = xstrndup(stored->url, TEXT_MAX),
                               .detail = stored->detail ? xstrdup(stored->detail) : NULL,
                               .bytes = stored->bytes};
    while (entry->stage < FAILED && !streq(stage_names[entry->stage], stored->stage))
        entry->stage++;
    TAILQ_INSERT_TAIL(&self->list, entry, link);
    self->count++;
    return entry;
}

static void forget(struct downloads *self, struct download *entry)
{
    TAILQ_REMOVE(&self->list, entry, link);
    self->count--;
    free(entry->id);
    free(entry->suggested);
    free(entry->name);
    free(entry->url);
    free(entry->detail);
    free(entry);
}

static struct download *find(const struct downloads *self, const char *id)
{
    struct download *entry;
    TAILQ_FOREACH(entry, &self->list, link)
        if (streq(entry->id, id))
            break;
    return entry;
}

static void save(void *context)
{
    struct downloads *self = context;
    timer_stop(self->saving);
    json_t *list = json_object();
    const struct download *entry;
    TAILQ_FOREACH(entry, &self->list, link)
        json_object_set_new(list, entry->id,
                            RECORD_JSON(stored_download, .id = entry->id, .stage = stage_names[entry->stage],
                                        .suggested = entry->suggested, .name = entry->name, .url = entry->url,
                                        .bytes = entry->bytes, .detail = entry->detail));
    monitor_store(STORED_DOWNLOADS, json_pack("{si so}", "version", LIST_VERSION, "downloads", list), false,
                  NULL, NULL);
}

static struct download *first_between(const struct downloads *self, enum stage first, enum stage last)
{
    struct download *entry;
    TAILQ_FOREACH(entry, &self->list, link)
        if (entry->stage >= first && entry->stage <= last)
            break;
    return entry;
}

static void restage_all(struct downloads *self, enum stage from, enum stage to)
{
    struct download *entry;
    TAILQ_FOREACH(entry, &self->list, link)
        if (entry->stage == from)
            entry->stage = to;
}

static const char *home(const struct downloads *self)
{
    return self->setup.guest->service_home;
}

static char *path_inside(const struct downloads *self, const struct download *entry)
{
    return xasprintf(FOLDER "/%s", home(self), entry->name);
}

/* The host's failure to write it is an error of the stop. One that the sandbox caused is only named. */
static void note_unsaved(struct downloads *self, const struct download *entry, const struct error *err)
{
    const char *name = entry->name, *detail = entry->detail;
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
    struct download *entry = TAKE(self->current);
    if (err) {
        free(entry->detail);
        entry->detail = xasprintf("%s: %s", what, err->message);
        note_unsaved(self, entry, err);
    }
    entry->stage = stage;
    save(self);
    timer_start(self->turn, 0);
}

static void on_copied(void *context, uint64_t bytes, const struct error *err)
{
    struct downloads *self = context;
    self->copy = NULL;
    if (!err)
        self->current->bytes = (int64_t)bytes;
    end_turn(self, COMPLETED, "was not copied to the host", err);
}

static void copy_out(struct downloads *self)
{
    AUTO_FREE char *path = path_inside(self, self->current);
    self->current->stage = COPYING;
    self->copy = download_copy_start(self->setup.guest, path, self->current->name, on_copied, self);
}

/* Passes over the names that the host has, so that both copies get the same one. */
static void choose_name(struct downloads *self)
{
    const char *suggested = self->current->suggested;
    self->number = download_free_copy(self->host_folder, suggested, self->number);
    free(self->current->name);
    self->current->name = download_name(suggested, self->number++);
    self->current->stage = MOVING;
    save(self);
}

static channel_done_fn on_moved;

static void move(struct downloads *self)
{
    AUTO_FREE char *from = xasprintf(STAGING "/%s", home(self), self->current->id);
    AUTO_FREE char *to = path_inside(self, self->current);
    self->request = mux_call(self->setup.guest->mux,
                             GUEST_FILE_REQUEST("file_move", .user = SERVICE_USER, .from = from, .to = to),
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
    struct download *entry = TAKE(self->current);
    self->request = NULL;
    RECORD_FROM(guest_exit, ended, result);
    bool still_receiving = ended.exit_code == 0 && !self->finished;
    if (!still_receiving)
        entry->stage = RECEIVED;
    entry->looked_ms = loop_now();
    timer_start(self->turn, 0);
}

/* Looks at the first that is due, or has the turn come again when one may be. */
static void look_at_unwatched(struct downloads *self)
{
    struct download *entry;
    TAILQ_FOREACH(entry, &self->list, link) {
        if (entry->stage != UNWATCHED)
            continue;
        if (loop_now() - entry->looked_ms < LOOK_AGAIN_MS) {
            timer_start(self->turn, LOOK_AGAIN_MS);
            continue;
        }
        self->current = entry;
        AUTO_FREE char *partial = xasprintf(STAGING "/%s.crdownload", home(self), entry->id);
        self->request = mux_call(
            self->setup.guest->mux,
            GUEST_REQUEST(exec, .user = SERVICE_USER, .argv = ARGV("test", "-e", partial), .cwd = "/"),
            STEP_MS, on_looked, self);
        return;
    }
}

static void list_cut_short(struct downloads *self)
{
    struct download *entry;
    TAILQ_FOREACH(entry, &self->list, link) {
        const char *name = entry->name;
        if (entry->stage < COMPLETED)
            json_array_append_new(self->cut_short,
                                  json_sprintf("the copy of the download \"%s\" to the host", name));
        else if (entry->stage == CANCELED && entry->awaited)
            json_array_append_new(self->cut_short, json_sprintf("the download \"%s\", after %lld bytes", name,
                                                                (long long)entry->bytes));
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
    while (!TAILQ_EMPTY(&self->list))
        forget(self, TAILQ_FIRST(&self->list));
    free(self->host_folder);
    channel_cancel(self->measuring);
    record_clear(&self->room);
    struct downloads ended = *self;
    free(self);
    ended.finished(ended.finished_context, ended.cut_short, ended.has_unsaved ? &ended.unsaved : NULL);
    json_decref(ended.cut_short);
}

/* `why` may be NULL. */
static void cancel(struct downloads *self, struct download *entry, const char *why)
{
    cdp_send(self->cdp, NULL, "Browser.cancelDownload", json_pack("{ss}", "guid", entry->id));
    if (why) {
        free(entry->detail);
        entry->detail = xstrdup(why);
        entry->stage = CANCELED;
    }
}

/* One that ends just now is still kept: downloads_finish() looks for its file. */
static void end_grace(void *context)
{
    struct downloads *self = context;
    struct download *entry;
    TAILQ_FOREACH(entry, &self->list, link)
        if (entry->stage <= UNWATCHED)
            cancel(self, entry, NULL);
    timer_stop(self->grace);
    TAKE(self->arrived)(self->arrived_context);
}

bool downloads_await(struct downloads *self, int64_t grace_ms, loop_fn *fn, void *context)
{
    struct download *entry;
    self->stopping = true;
    TAILQ_FOREACH(entry, &self->list, link)
        if (entry->stage <= UNWATCHED)
            entry->awaited = true;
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
        if (self->current->stage == RECEIVED)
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
    struct download *oldest = self->count < LISTED_MAX ? NULL : first_between(self, COMPLETED, FAILED);
    if (oldest)
        forget(self, oldest);
    return self->count < LISTED_MAX;
}

/* Whether the host can keep all the downloads that are under way. They take room inside until they stop. */
static bool all_fit(struct downloads *self)
{
    int64_t left = self->room.bytes;
    struct download *entry;
    TAILQ_FOREACH(entry, &self->list, link)
        if (entry->stage < COPYING && left > 0)
            left -= MAX(entry->bytes, 0);
    return left > 0;
}

static void cancel_what_does_not_fit(struct downloads *self)
{
    struct download *entry;
    TAILQ_FOREACH(entry, &self->list, link) {
        if (entry->needs_room && entry->stage == RECEIVING && self->cdp && !all_fit(self)) {
            cancel(self, entry, self->room.beyond);
            timer_start(self->saving, 0);
            timer_start(self->turn, 0);
        }
        entry->needs_room = false;
    }
}

/* Without an answer, the copy to the host will fail in its turn. */
static void on_measured(void *context, json_t *result, const struct error *err)
{
    struct downloads *self = context;
    self->measuring = NULL;
    if (err)
        return;
    record_clear(&self->room);
    record_read(&monitor_room_record, result, &self->room, NULL);
    self->measured_at = loop_now();
    cancel_what_does_not_fit(self);
}

static void check_room(struct downloads *self, struct download *entry)
{
    entry->needs_room = true;
    if (self->measured_at > 0 && loop_now() - self->measured_at < ROOM_FRESH_MS)
        cancel_what_does_not_fit(self);
    else if (!self->measuring)
        self->measuring = monitor_call("downloads_room", NULL, on_measured, self);
}

static void on_begin(void *context, const char *session, json_t *params)
{
    struct downloads *self = context;
    RECORD_FROM(download_event, event, params);
    const char *id = event.guid;
    size_t length = strspn(id, "0123456789abcdefABCDEF-");
    if (length == 0 || length > ID_MAX || id[length] || find(self, id))
        return;
    self->setup.announce(self->setup.context, "Browser.downloadWillBegin", params);
    AUTO_FREE char *name = download_name(event.suggested, 0);
    bool has_room = make_room(self);
    struct download *entry = add_download(
        self,
        &(struct stored_download){
            .id = id, .stage = stage_names[RECEIVING], .suggested = name, .name = name, .url = event.url});
    if (!has_room) {
        cancel(self, entry, NULL);
        forget(self, entry);
        return;
    }
    if (self->setup.blocked)
        cancel(self, entry, "the browser was started with --no-downloads");
    else
        check_room(self, entry);
    entry->awaited = self->stopping && entry->stage == RECEIVING;
    timer_start(self->saving, 0);
}

static void on_progress(void *context, const char *session, json_t *params)
{
    struct downloads *self = context;
    self->setup.announce(self->setup.context, "Browser.downloadProgress", params);
    RECORD_FROM(download_event, event, params);
    struct download *entry = find(self, event.guid);
    if (!entry || entry->stage != RECEIVING)
        return;
    const char *state = event.state;
    if (!streq(state, "canceled")) /* Chromium has by then dropped what it had */
        entry->bytes = event.bytes;
    if (streq(state, "inProgress")) {
        check_room(self, entry);
        return;
    }
    entry->stage = streq(state, "completed") ? RECEIVED : CANCELED;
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

void downloads_attach(struct downloads *self, struct page *page)
{
    struct cdp *cdp = self->cdp = page_cdp(page);
    page_observe(page, on_tab, self);
    cdp_subscribe(cdp, "Browser.downloadWillBegin", on_begin, self);
    cdp_subscribe(cdp, "Browser.downloadProgress", on_progress, self);
    set_behaviour(self, NULL);
}

void downloads_detach(struct downloads *self)
{
    if (self->cdp)
        cdp_unsubscribe(TAKE(self->cdp), self);
    self->arrived = NULL;
    timer_stop(self->grace);
}

static void load(struct downloads *self)
{
    const char *id;
    json_t *member;
    json_object_foreach(json_object_get(monitor_recall(STORED_DOWNLOADS), "downloads"), id, member) {
        RECORD_FROM(stored_download, stored, member);
        add_download(self, &stored);
    }
}

struct downloads *downloads_create(const struct downloads_setup *setup)
{
    struct downloads *self = NEW(struct downloads);
    *self = (struct downloads){
        .setup = *setup,
        .grace = timer_new(end_grace, self),
        .cut_short = json_array(),
        .host_folder = xasprintf("%s/" DOWNLOADS_FOLDER, setup->artifacts_dir),
        .turn = timer_new(on_turn, self),
        .deadline = timer_new(destroy, self),
        .saving = timer_new(save, self),
    };
    if (!setup->resume && monitor_recall(STORED_DOWNLOADS))
        monitor_store(STORED_DOWNLOADS, NULL, false, NULL, NULL);
    TAILQ_INIT(&self->list);
    load(self);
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

void run_browser_downloads(struct job *job)
{
    json_t *list = json_array();
    const struct download *entry;
    TAILQ_FOREACH(entry, &job->toolset->downloads->list, link) {
        enum stage stage = entry->stage;
        AUTO_FREE char *path = stage == COMPLETED ? path_inside(job->toolset->downloads, entry) : NULL;
        json_array_append_new(list, json_pack("{ss ss? so ss sI so*}", "name", entry->name, "path", path,
                                              "url", json_text(entry->url), "state",
                                              stage < COMPLETED ? "in_progress" : stage_names[stage], "bytes",
                                              (json_int_t)entry->bytes, "detail",
                                              entry->detail ? json_text(entry->detail) : NULL));
    }
    job_finish(job, json_pack("{so}", "downloads", list));
}
