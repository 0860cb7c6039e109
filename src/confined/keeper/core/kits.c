/*
 * The runtime's "setup" says how this start's steps went, and progress.json how far any start has come. A
 * sandbox that has never been set up fails with its step. One that has holds somebody's work, so it stays up.
 */
#include "confined/keeper/core/kits.h"

#include "confined/gateway/gateway.h"
#include "confined/keeper/commands/head_tail.h"
#include "confined/keeper/core/ca_install.h"
#include "confined/secrets/grants.h"
#include "host/placement/mount_points.h"
#include "host/sandbox/kits.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <time.h>

enum {
    OUTPUT_TAIL = 640 /* fits in an error, after the label */
};

static struct {
    bool begun;
    int folder;
    json_t *plan;
    struct buf data;
    size_t next, done;
    struct timer *deadline;

    /* The request that is under way. */
    struct channel *call;
    struct stream *lanes[LANE_COUNT];
    struct head_tail output;
    json_t *answer;
} setup = {.folder = -1};

static void run_next(struct keeper *keeper);

static json_t *kits_of(const struct keeper *keeper)
{
    return json_object_get(keeper->guest.site.config, "kits");
}

static json_t *steps(void)
{
    return json_object_get(setup.plan, "steps");
}

static json_t *current_step(void)
{
    return json_array_get(steps(), setup.next);
}

static void end_request(void)
{
    channel_cancel(TAKE(setup.call));
    FOR_EACH(lane, setup.lanes)
        stream_abort(TAKE(*lane));
    head_tail_clear(&setup.output);
    json_decref(TAKE(setup.answer));
}

void kits_cancel(void)
{
    end_request();
    timer_destroy(TAKE(setup.deadline));
    json_decref(TAKE(setup.plan));
    buf_clear(&setup.data);
    close_fd(&setup.folder);
    setup.begun = true;
}

/* Ends this start's set-up as `saved` has it. */
static void conclude(struct keeper *keeper)
{
    struct error why;
    if (keeper->saved.setup.error) {
        error_from_json(&why, keeper->saved.setup.error);
        error_hint(&why,
                   "the sandbox is running: mend that with `hutch exec`, then stop it and start it again");
        lifecycle_set(&keeper->life, CONDITION_SET_UP_FAILED, &why);
    }
    kits_cancel();
    lifecycle_reach(&keeper->life, PHASE_SET_UP);
}

static void record(struct keeper *keeper, const char *status, const struct error *why)
{
    keeper->saved.setup = (struct runtime_setup){.status = status, .error = why ? error_to_json(why) : NULL};
    keeper_save(keeper);
}

static void give_up(struct keeper *keeper, const struct error *why)
{
    if (!setup.plan || setup.done < json_array_size(steps())) {
        keeper_fail(keeper, why);
        kits_cancel();
        return;
    }
    log_line("%s", why->message);
    record(keeper, "failed", why);
    conclude(keeper);
}

/* `err` has the cause. */
static void fail_step(struct keeper *keeper, struct error *err)
{
    AUTO_JSON json_t *text = head_tail_text(&setup.output);
    const char *output = json_string_value(text);
    int length = (int)strlen(output);
    while (length > 0 && output[length - 1] == '\n')
        length--;
    struct error why;
    fail(&why, err->code == ERR_TIMEOUT ? ERR_TIMEOUT : ERR_UNAVAILABLE, "%s failed: %s%s%.*s",
         json_get_string(current_step(), "label", ""), err->message, length ? ":\n" : "", length, output);
    error_hint(&why, "%s", json_get_string(current_step(), "hint", ""));
    give_up(keeper, &why);
}

/* Files' times move in ticks, and only a record that is later than the kits' files tells them from the
 * user's. */
static void let_a_tick_pass(void)
{
    struct timespec tick;
    if (clock_getres(CLOCK_REALTIME_COARSE, &tick) == 0)
        nanosleep(&(struct timespec){.tv_nsec = 2 * tick.tv_nsec}, NULL);
}

static void finish_step(struct keeper *keeper)
{
    struct error err;
    end_request();
    if (++setup.next > setup.done) {
        if (!current_step() && !json_get_bool(keeper->guest.site.config, "throwaway"))
            let_a_tick_pass();
        AUTO_JSON json_t *progress =
            json_pack("{si sI}", "version", KITS_VERSION, "done", (json_int_t)setup.next);
        if (json_write_file(setup.folder, KITS_PROGRESS, progress,
                            !json_get_bool(keeper->guest.site.config, "throwaway"), &err) < 0) {
            give_up(keeper, &err);
            return;
        }
        setup.done = setup.next;
    }
    run_next(keeper);
}

static void on_output(void *context)
{
    bool complete = setup.answer;
    FOR_EACH(lane, setup.lanes) {
        const char *data;
        size_t length = stream_peek(*lane, &data);
        head_tail_add(&setup.output, data, length);
        stream_consume(*lane, length);
        complete &= stream_ended(*lane);
    }
    int64_t status = json_get_integer(setup.answer, "exit_code", 0);
    if (setup.answer && status == 0) {
        finish_step(context);
    } else if (complete) {
        struct error err;
        if (json_object_get(setup.answer, "error"))
            error_from_json(&err, json_object_get(setup.answer, "error"));
        else if (json_get_bool(setup.answer, "out_of_memory"))
            fail(&err, ERR_UNAVAILABLE, "it was killed for lack of memory");
        else
            fail(&err, ERR_UNAVAILABLE, "it exited with status %lld", (long long)status);
        fail_step(context, &err);
    }
}

static void on_answered(void *context, json_t *result, const struct error *err)
{
    setup.call = NULL;
    if (err) {
        struct error why = *err;
        fail_step(context, &why);
        return;
    }
    setup.answer = json_incref(result);
    on_output(context);
}

static void send_step(struct keeper *keeper)
{
    json_t *step = current_step();
    size_t offset = (size_t)json_get_integer(step, "offset", 0),
           size = (size_t)json_get_integer(step, "size", 0);
    if (!json_is_object(json_object_get(step, "request")) || offset > setup.data.length ||
        size > setup.data.length - offset) {
        struct error err;
        fail(&err, ERR_INTERNAL, "its stored copy is damaged");
        fail_step(keeper, &err);
        return;
    }
    setup.call = channel_open(keeper->guest.mux, json_incref(json_object_get(step, "request")));
    channel_watch(setup.call, NULL, on_answered, keeper);
    setup.output = (struct head_tail){.tail_max = OUTPUT_TAIL};
    for (int i = 0; i < LANE_COUNT; i++) {
        setup.lanes[i] = channel_lane(setup.call, i);
        stream_watch(setup.lanes[i], on_output, keeper);
    }
    if (size > 0)
        stream_write(setup.lanes[LANE_MAIN], setup.data.data + offset, size);
    stream_end(setup.lanes[LANE_MAIN]);
}

static void on_probed(void *context, json_t *result, const struct error *err)
{
    setup.call = NULL;
    if (err && err->code == ERR_NOT_FOUND)
        send_step(context);
    else if (!err || err->code == ERR_DENIED || err->code == ERR_INVALID_ARGUMENT) /* there, but unreadable */
        finish_step(context);
    else
        on_answered(context, NULL, err);
}

/* The file whose presence ends the step, to be freed, or NULL. In a :rw mount, the user may have edited it.
 */
static char *path_to_spare(const struct keeper *keeper, const json_t *step)
{
    const json_t *request = json_object_get(step, "request");
    const char *unless = json_get_string(step, "unless_exists", NULL);
    if (unless)
        return xstrdup(unless);
    if (setup.next >= setup.done || !streq(json_get_string(request, "op", ""), "tree_put"))
        return NULL;
    AUTO_FREE char *path =
        xasprintf("%s%s", json_get_string(request, "path", ""), json_get_string(request, "name", ""));
    const json_t *mount = mount_around(json_object_get(keeper->guest.site.config, "mounts"), path);
    return json_get_bool(mount, "writable") ? TAKE(path) : NULL;
}

static void run_next(struct keeper *keeper)
{
    while (setup.next < setup.done && json_get_bool(current_step(), "once"))
        setup.next++;
    AUTO_FREE char *path = path_to_spare(keeper, current_step());
    if (!current_step()) {
        record(keeper, "ready", NULL);
        conclude(keeper);
    } else if (path) {
        setup.call = channel_open(keeper->guest.mux,
                                  json_pack("{ss ss si}", "op", "file_read", "path", path, "limit", 0));
        channel_watch(setup.call, NULL, on_probed, keeper);
    } else {
        send_step(keeper);
    }
}

static void on_deadline(void *context)
{
    struct error err;
    fail(&err, ERR_TIMEOUT, "the set-up took more than %d minutes", KITS_SETUP_MS / 60000);
    fail_step(context, &err);
}

static int load(const struct site *site, struct error *err)
{
    AUTO_JSON json_t *progress = NULL;
    setup.folder = openat(site->dir_fd, KITS_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (setup.folder < 0)
        return fail_errno(err, "cannot open the kits of sandbox \"%s\"", site->name);
    if (json_read_file(setup.folder, KITS_PROGRESS, KITS_VERSION, &progress, err) < 0 &&
        err->code != ERR_NOT_FOUND)
        return -1;
    setup.done = (size_t)json_get_integer(progress, "done", 0);
    return file_read(setup.folder, KITS_DATA, KITS_STORED_MAX, &setup.data, err)
               ?: json_read_file(setup.folder, KITS_STEPS, KITS_VERSION, &setup.plan, err);
}

void kits_set_up(struct keeper *keeper)
{
    if (!kits_of(keeper) || setup.begun || !lifecycle_has(&keeper->life, PHASE_GREETED) ||
        !lifecycle_has(&keeper->life, PHASE_CA_FILES) || !ca_has_reached(CA_FILES))
        return;
    setup.begun = true;
    const char *earlier = keeper->saved.setup.status;
    struct error err;
    if (earlier && !streq(earlier, "starting")) {
        conclude(keeper);
    } else if (load(&keeper->guest.site, &err) < 0) {
        give_up(keeper, &err);
    } else if (earlier) {
        /* The step may still be running, and nobody will learn how it ends. */
        fail(&err, ERR_UNAVAILABLE, "the kits' set-up was cut short by the end of its keeper");
        error_hint(&err, "stop the sandbox, and start it again");
        give_up(keeper, &err);
    } else {
        record(keeper, "starting", NULL);
        setup.deadline = timer_new(on_deadline, keeper);
        timer_start(setup.deadline, KITS_SETUP_MS);
        run_next(keeper);
    }
}

bool kits_refusal(const struct keeper *keeper, struct error *why)
{
    const struct error *failure = lifecycle_refusal(&keeper->life, CONDITION_SET_UP_FAILED);
    if (failure)
        *why = *failure;
    return failure;
}

void kits_add_variables(const struct keeper *keeper, json_t *env)
{
    size_t i, j;
    json_t *kit, *credential;
    json_array_foreach(kits_of(keeper), i, kit) {
        json_object_update(env, json_object_get(kit, "env"));
        json_array_foreach(json_object_get(kit, "credentials"), j, credential)
            grants_add_alias(keeper->grants, json_get_string(credential, "secret", ""),
                             json_get_string(credential, "env", ""), env);
    }
}

void kits_add_status(struct keeper *keeper, json_t *status)
{
    if (!kits_of(keeper))
        return;
    const char *detail =
        json_get_string(keeper->saved.setup.error, "message", json_get_string(current_step(), "label", NULL));
    json_object_set_new(
        status, "setup",
        json_pack("{ss ss*}", "status", keeper->saved.setup.status ?: "starting", "detail", detail));
    size_t i, j;
    json_t *kit, *port;
    json_array_foreach(json_object_get(status, "kits"), i, kit)
        json_array_foreach(json_object_get(kit, "ports"), j, port) {
            AUTO_FREE char *url = NULL;
            struct error ignored;
            if (gateway_port_url(keeper->gateway, (int)json_get_integer(port, "port", 0), &url, &ignored) ==
                0)
                json_object_set_new(port, "url", json_string(url));
        }
}
