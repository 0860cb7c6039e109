/*
 * --record-video, of the display if there is one, else of the browser's active tab. ffmpeg runs inside, since
 * pictures from a sandbox are hostile, and the keeper appends what it writes to a file among the artifacts.
 * So the file is on the host from the first second.
 */
#include "confined/keeper/services/rows.h"
#include "confined/tools/browser/screencast.h"
#include "confined/tools/core/screen.h"
#include "confined/tools/core/toolset.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "model/placement.h"
#include "model/protocol/inside.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum {
    FRAMES_PER_SECOND = 10,
    BEGIN_MS = 30000,
    FINISH_MS = 5000,
    GIB_MAX = 16,
    COMPLAINT_MAX = 600,
};

struct recorder {
    struct service *service;
    time_t moment; /* in its name */
    char *path;
    int fd;
    uint64_t size;
    struct channel *command; /* first the monitor's creating of the file, then ffmpeg */
    struct stream *lanes[LANE_COUNT];
    struct screencast *cast;
    struct buf complaint; /* the start of ffmpeg's stderr */
    int64_t exit_code;
    struct timer *deadline;
    bool awaited, leaving; /* its service waits for it to begin; to finish */
    bool ended;
    bool is_whole;    /* it ended because it was told to, or before it had begun */
    struct error why; /* it ended */
};

static void stop_working(struct recorder *self)
{
    self->ended = true;
    screencast_stop(TAKE(self->cast));
    channel_cancel(TAKE(self->command));
    FOR_EACH(lane, self->lanes)
        stream_abort(TAKE(*lane));
    if (self->fd >= 0 && self->size == 0)
        monitor_call("artifact_remove", RECORD_JSON(monitor_artifact, .name = strrchr(self->path, '/') + 1),
                     NULL, NULL);
    close_fd(&self->fd);
    timer_start(self->deadline, 0);
}

static void report_break(const struct recorder *self)
{
    struct error err = self->why;
    if (err.errnum != 0) {
        fail(&err, ERR_UNAVAILABLE, "the video is cut short: %s", err.message);
        service_note_unsaved(self->service, &err);
    } else {
        error_prefix(&err, "the video, early");
        service_note_ended(self->service, err.message);
    }
}

static void report_end(struct recorder *self)
{
    if (self->leaving) {
        if (!self->is_whole)
            report_break(self);
        struct service *service = self->service;
        timer_destroy(self->deadline);
        buf_clear(&self->complaint);
        free(self->path);
        free(self);
        service_left(service);
    } else if (self->awaited) {
        self->is_whole = true;
        self->awaited = false;
        service_joined(self->service, &self->why);
    } else {
        log_line("the recording has ended: %s", self->why.message);
    }
}

static void on_deadline(void *context)
{
    struct recorder *self = context;
    if (self->ended) {
        report_end(self);
        return;
    }
    if (self->leaving)
        fail(&self->why, ERR_TIMEOUT, "ffmpeg did not finish within %d s", FINISH_MS / 1000);
    else
        fail(&self->why, ERR_TIMEOUT, "ffmpeg wrote no video within %d s", BEGIN_MS / 1000);
    stop_working(self);
}

static int keep_output(struct recorder *self, struct error *err)
{
    stream_drain(self->lanes[LANE_STDERR], &self->complaint, COMPLAINT_MAX);

    const char *data;
    size_t length = stream_peek(self->lanes[LANE_MAIN], &data);
    if (self->size + length > (uint64_t)GIB_MAX << 30)
        return fail(err, ERR_TOO_LARGE, "the video has reached its limit of %d GiB", GIB_MAX);
    if (write_all(self->fd, data, length) < 0)
        return fail_errno(err, "cannot write %s", self->path);
    struct stat info;
    if (fstat(self->fd, &info) == 0 && info.st_nlink == 0)
        return fail(err, ERR_NOT_FOUND, "%s was deleted", self->path);
    self->size += length;
    stream_consume(self->lanes[LANE_MAIN], length);
    if (self->command || !stream_ended(self->lanes[LANE_MAIN]))
        return 0;
    self->is_whole = self->leaving && self->exit_code == 0;
    if (self->exit_code != 127)
        return fail(err, ERR_COMPUTER_FAILED, "ffmpeg exited with status %d%s%s", (int)self->exit_code,
                    self->complaint.length ? ": " : "", buf_text(&self->complaint));
    fail(err, ERR_NOT_FOUND, "--record-video needs ffmpeg, which is not installed");
    const struct site *site = &self->service->keeper->guest.site;
    if (!site_provides(site, PROVIDES_HOST_PROGRAMS))
        return hint_to_install(site, "ffmpeg", "browser", err);
    return error_hint(
        err, "sudo apt-get install ffmpeg; for an image, add --package ffmpeg to `hutch image build`");
}

static void on_output(void *context)
{
    struct recorder *self = context;
    if (keep_output(self, &self->why) < 0) {
        stop_working(self);
    } else if (self->size > 0 && self->awaited) {
        timer_stop(self->deadline);
        self->awaited = false;
        service_joined(self->service, NULL);
    }
}

static void on_exited(void *context, json_t *result, const struct error *err)
{
    struct recorder *self = context;
    self->command = NULL;
    RECORD_FROM(guest_exit, outcome, result);
    self->exit_code = outcome.exit_code;
    if (err) {
        fail(&self->why, err->code, "%s", err->message);
        stop_working(self);
    } else {
        on_output(self);
    }
}

static int run_ffmpeg(struct recorder *self, struct keeper *keeper, struct error *err)
{
    const struct toolset *computer = keeper->computer;
    AUTO_BUF struct buf script = {0};
    if (!computer->screen)
        return fail(err, ERR_UNAVAILABLE, "there is no screen to record");
    if (install_read("share/hutch/recorder/record.sh", &script, err) < 0)
        return -1;
    bool headless = computer->screen == computer->tab_screen;
    struct size size = computer->screen->driver->size(computer->screen);
    AUTO_FREE char *width = xasprintf("%d", size.width), *height = xasprintf("%d", size.height),
                   *rate = xasprintf("%d", FRAMES_PER_SECOND);
    self->command = channel_open(
        keeper->guest.mux, GUEST_REQUEST(exec,
                                         .argv = ARGV("/bin/sh", "-c", buf_text(&script), "record.sh",
                                                      headless ? "frames" : "display", width, height, rate),
                                         .cwd = "/", .user = SERVICE_USER));
    channel_watch(self->command, NULL, on_exited, self);
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        self->lanes[lane] = channel_lane(self->command, lane);
        stream_watch(self->lanes[lane], on_output, self);
    }
    if (headless)
        self->cast = screencast_start(computer->page, FRAMES_PER_SECOND, self->lanes[LANE_MAIN]);
    return 0;
}

static void create_file(struct recorder *self);

static void on_created(void *context, json_t *result, const struct error *err)
{
    struct recorder *self = context;
    self->command = NULL;
    if (err && err->code == ERR_ALREADY_EXISTS) {
        self->moment++;
        create_file(self);
        return;
    }
    self->is_whole = self->leaving;
    if (err)
        self->why = *err;
    if (err || (self->fd = monitor_take_fd(result, &self->why)) < 0 || self->leaving ||
        run_ffmpeg(self, self->service->keeper, &self->why) < 0)
        stop_working(self);
}

static void create_file(struct recorder *self)
{
    char stamp[32];
    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime(&self->moment));
    AUTO_FREE char *name = xasprintf("%s-%s.mp4", self->service->name, stamp);
    free(self->path);
    self->path = xasprintf("%s/%s", monitor_startup()->artifacts, name);
    self->command =
        monitor_call("artifact_create", RECORD_JSON(monitor_artifact, .name = name), on_created, self);
}

static void join(struct service *service)
{
    if (!service->screen.record_video)
        return;
    struct recorder *self = service->companion_state = NEW(struct recorder);
    *self = (struct recorder){.service = service,
                              .fd = -1,
                              .deadline = timer_after(BEGIN_MS, on_deadline, self),
                              .awaited = true,
                              .moment = time(NULL)};
    create_file(self);
}

/* Lets ffmpeg write its last frames. */
static void leave(struct service *service)
{
    struct recorder *self = service->companion_state;
    self->awaited = false;
    self->leaving = true;
    screencast_stop(TAKE(self->cast));
    if (self->lanes[LANE_MAIN])
        stream_end(self->lanes[LANE_MAIN]);
    timer_start(self->deadline, self->ended ? 0 : FINISH_MS);
}

static void describe(const struct service *service, struct service_status *entry)
{
    const struct recorder *self = service->companion_state;
    entry->video = self->size > 0 ? self->path : NULL;
    entry->video_error = self->ended ? self->why.message : NULL;
}

struct service recorder_service = {.name = "recorder", .join = join, .leave = leave, .describe = describe};
