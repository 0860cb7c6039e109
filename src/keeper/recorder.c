#include "keeper/recorder.h"

#include "api/store.h"
#include "base/file.h"
#include "base/inside.h"
#include "base/log.h"
#include "base/text.h"
#include "computer/computer.h"
#include "computer/screen.h"
#include "computer/screencast.h"
#include "placement/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum {
    FRAMES_PER_SECOND = 10,
    BEGIN_MS = 30000,
    FINISH_MS = 5000,
    GIB_MAX = 16,
    COMPLAINT_MAX = 600,
    SCRIPT_MAX = 16384,
};

struct recorder {
    const struct guest_link *guest;
    char *path;
    int fd;
    uint64_t size;
    struct channel *command;
    struct stream *lanes[LANE_COUNT];
    struct screencast *cast;
    struct buf complaint; /* the start of ffmpeg's stderr */
    int64_t exit_code;
    struct timer *deadline;
    bool ended;
    struct error why; /* it ended */
    recorder_begun_fn *begun;
    loop_fn *done;
    void *context;
};

static void stop_working(struct recorder *self)
{
    self->ended = true;
    screencast_stop(TAKE(self->cast));
    channel_cancel(TAKE(self->command));
    FOR_EACH(lane, self->lanes)
        stream_abort(TAKE(*lane));
    if (self->fd >= 0 && self->size == 0)
        unlink(self->path);
    close_fd(&self->fd);
    timer_start(self->deadline, 0);
}

static void report_end(struct recorder *self)
{
    if (self->done) {
        struct recorder last = *self;
        timer_destroy(self->deadline);
        buf_clear(&self->complaint);
        free(self->path);
        free(self);
        last.done(last.context);
    } else if (self->begun) {
        TAKE(self->begun)(self->context, &self->why);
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
    fail(&self->why, ERR_TIMEOUT, "ffmpeg wrote no video within %d s", BEGIN_MS / 1000);
    stop_working(self);
}

static int keep_output(struct recorder *self, struct error *err)
{
    const char *data;
    size_t length = stream_peek(self->lanes[LANE_STDERR], &data);
    buf_append(&self->complaint, data, MIN(length, COMPLAINT_MAX - self->complaint.length));
    stream_consume(self->lanes[LANE_STDERR], length);

    length = stream_peek(self->lanes[LANE_MAIN], &data);
    if (self->size + length > (uint64_t)GIB_MAX << 30)
        return fail(err, ERR_TOO_LARGE, "the video has reached its limit of %d GiB", GIB_MAX);
    if (write_all(self->fd, data, length) < 0)
        return fail_errno(err, "cannot write %s", self->path);
    self->size += length;
    stream_consume(self->lanes[LANE_MAIN], length);
    if (self->command || !stream_ended(self->lanes[LANE_MAIN]))
        return 0;
    if (self->exit_code != 127)
        return fail(err, ERR_COMPUTER_FAILED, "ffmpeg exited with status %d%s%s", (int)self->exit_code,
                    self->complaint.length ? ": " : "", buf_text(&self->complaint));
    fail(err, ERR_NOT_FOUND, "--record-video needs ffmpeg, which is not installed");
    if (self->guest->placement->transport)
        return hint_to_install(&self->guest->site, "ffmpeg", "browser", err);
    return error_hint(
        err, "sudo apt-get install ffmpeg; for an image, add --package ffmpeg to `hutch image build`");
}

static void on_output(void *context)
{
    struct recorder *self = context;
    if (keep_output(self, &self->why) < 0) {
        stop_working(self);
    } else if (self->size > 0 && self->begun) {
        timer_stop(self->deadline);
        TAKE(self->begun)(self->context, NULL);
    }
}

static void on_exited(void *context, json_t *result, const struct error *err)
{
    struct recorder *self = context;
    self->command = NULL;
    self->exit_code = json_get_integer(result, "exit_code", -1);
    if (err) {
        self->why = *err;
        stop_working(self);
    } else {
        on_output(self);
    }
}

/* What a keeper may write was settled when it began: see privileges.h. */
static int explain_refusal(const struct site *site, struct error *err)
{
    if (err->errnum != EACCES)
        return -1;
    return error_hint(err,
                      "no link may lead out of %s/artifacts; if that folder was replaced or given away, "
                      "run `hutch stop %s` and start it again",
                      site->state_root, site->name);
}

static int create_file(struct recorder *self, const struct service *service, struct error *err)
{
    const struct site *site = &service->keeper->guest.site;
    AUTO_FREE char *folder = store_artifacts_dir(site);
    if (make_folders(AT_FDCWD, folder, 0700, err) < 0)
        return explain_refusal(site, err);
    for (time_t moment = time(NULL);; moment++) {
        char stamp[32];
        strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime(&moment));
        free(self->path);
        self->path = xasprintf("%s/%s-%s.mp4", folder, service->kind->name, stamp);
        self->fd = open(self->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (self->fd >= 0)
            return 0;
        if (errno != EEXIST) {
            fail_errno(err, "cannot create %s", self->path);
            return explain_refusal(site, err);
        }
    }
}

static int run_ffmpeg(struct recorder *self, struct keeper *keeper, struct error *err)
{
    const struct computer *computer = keeper->computer;
    AUTO_BUF struct buf script = {0};
    if (!computer->screen)
        return fail(err, ERR_UNAVAILABLE, "there is no screen to record");
    if (install_read("share/hutch/recorder/record.sh", SCRIPT_MAX, &script, err) < 0)
        return -1;
    bool headless = computer->screen == computer->tab_screen;
    struct size size = computer->screen->driver->size(computer->screen);
    self->command =
        channel_open(keeper->guest.mux,
                     json_pack("{ss s[sssssooo] ss ss}", "op", "exec", "argv", "/bin/sh", "-c",
                               buf_text(&script), "record.sh", headless ? "frames" : "display",
                               json_sprintf("%d", size.width), json_sprintf("%d", size.height),
                               json_sprintf("%d", FRAMES_PER_SECOND), "cwd", "/", "user", SERVICE_USER));
    channel_watch(self->command, NULL, on_exited, self);
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        self->lanes[lane] = channel_lane(self->command, lane);
        stream_watch(self->lanes[lane], on_output, self);
    }
    if (headless)
        self->cast = screencast_start(computer->page, FRAMES_PER_SECOND, self->lanes[LANE_MAIN]);
    return 0;
}

struct recorder *recorder_start(struct service *service, recorder_begun_fn *begun, void *context)
{
    struct recorder *self = NEW(struct recorder);
    *self = (struct recorder){.guest = &service->keeper->guest,
                              .fd = -1,
                              .deadline = timer_new(on_deadline, self),
                              .begun = begun,
                              .context = context};
    timer_start(self->deadline, BEGIN_MS);
    if (create_file(self, service, &self->why) < 0 || run_ffmpeg(self, service->keeper, &self->why) < 0)
        stop_working(self);
    return self;
}

void recorder_finish(struct recorder *recorder, loop_fn *done)
{
    recorder->begun = NULL;
    recorder->done = done;
    screencast_stop(TAKE(recorder->cast));
    if (!recorder->ended)
        stream_end(recorder->lanes[LANE_MAIN]);
    timer_start(recorder->deadline, recorder->ended ? 0 : FINISH_MS);
}

void recorder_describe(const struct recorder *recorder, json_t *entry)
{
    if (recorder->size > 0)
        json_object_set_new(entry, "video", json_text(recorder->path));
    if (recorder->ended)
        json_object_set_new(entry, "video_error", json_text(recorder->why.message));
}
