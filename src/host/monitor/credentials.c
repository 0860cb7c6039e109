#include "host/monitor/handlers.h"

#include "host/monitor/children.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/io/waiters.h"
#include "model/secret/aws_credentials.h"

#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
    COMMAND_MS = 120000,
    KEEP_SECONDS = 60,
    RENEWAL_SECONDS = 15 * 60, /* the SDKs ask for new ones as early as this */
};

/* A command that is running, or its answer. */
struct fetch {
    LIST_ENTRY(fetch) link;
    struct waiters waiters;
    struct bridge bridge;
    struct timer *end;
    struct child *running;
    int output_fd;
    struct buf answer;
    time_t good_until; /* by the wall clock, as timers stand still while the machine sleeps */
};

static LIST_HEAD(, fetch) fetches;

/* What the command said stays out of the sandbox, as it may quote the user's files. */
static void answer(void *context, struct channel *channel, json_t *unused)
{
    const struct fetch *fetch = context;
    if (fetch->answer.length == 0) {
        channel_fail(channel, FAILURE(ERR_UNAVAILABLE, "%s", fetch->bridge.credentials_failure));
        return;
    }
    struct stream *lane = channel_lane(channel, LANE_MAIN);
    stream_write(lane, fetch->answer.data, fetch->answer.length);
    stream_close(lane);
    channel_reply(channel, json_pack("{s:i}", "exit_code", 0));
}

static void discard(void *context)
{
    struct fetch *fetch = context;
    child_end(fetch->running, 0);
    waiters_resume(&fetch->waiters);
    LIST_REMOVE(fetch, link);
    close_fd(&fetch->output_fd);
    timer_destroy(fetch->end);
    buf_clear(&fetch->answer);
    record_clear(&fetch->bridge);
    free(fetch);
}

static void on_exit_of_command(void *context, int status)
{
    struct fetch *fetch = context;
    struct aws_credentials credentials;
    fetch->running = NULL;
    if (status != 0 || lseek(fetch->output_fd, 0, SEEK_SET) < 0 ||
        read_all(fetch->output_fd, "the credentials", AWS_OUTPUT_MAX, &fetch->answer, IGNORE_ERROR) < 0 ||
        aws_credentials_parse(buf_text(&fetch->answer), &credentials, IGNORE_ERROR) < 0) {
        buf_clear(&fetch->answer);
        discard(fetch);
        return;
    }
    waiters_resume(&fetch->waiters);
    fetch->good_until = time(NULL) + KEEP_SECONDS;
    if (credentials.expires && credentials.expiry < fetch->good_until + RENEWAL_SECONDS)
        discard(fetch);
    else
        timer_start(fetch->end, KEEP_SECONDS * 1000L);
}

static int start(struct fetch *fetch, struct error *err)
{
    if ((fetch->output_fd = memfd_create("credentials", MFD_CLOEXEC)) < 0)
        return fail_errno(err, "cannot make room for the credentials");
    fetch->running = child_watch(bridge_start(&fetch->bridge, (int[]){-1, fetch->output_fd, -1}, err),
                                 on_exit_of_command, fetch);
    if (!fetch->running)
        return -1;
    timer_start(fetch->end, COMMAND_MS);
    return 0;
}

static struct fetch *find_or_start(struct bridge *bridge, struct error *err)
{
    struct fetch *fetch;
    LIST_FOREACH(fetch, &fetches, link) {
        if (streq(fetch->bridge.name, bridge->name) && fetch->bridge.stamp == bridge->stamp &&
            (fetch->running || time(NULL) < fetch->good_until))
            return fetch;
    }
    fetch = NEW(struct fetch);
    *fetch = (struct fetch){.bridge = *bridge, .end = timer_new(discard, fetch), .output_fd = -1};
    *bridge = (struct bridge){0};
    LIST_INSERT_HEAD(&fetches, fetch, link);
    if (start(fetch, err) == 0)
        return fetch;
    discard(fetch);
    return NULL;
}

int credentials_serve(struct bridge *bridge, struct channel *channel, struct error *err)
{
    struct fetch *fetch = find_or_start(bridge, err);
    if (!fetch)
        return -1;
    if (fetch->running) /* it goes on if the caller hangs up, so that calling again starts no other */
        waiters_add(&fetch->waiters, channel, NULL, answer, fetch);
    else
        answer(fetch, channel, NULL);
    return 0;
}
