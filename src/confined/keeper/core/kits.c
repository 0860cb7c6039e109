/*
 * The runtime's "setup" says how this start's steps went, and progress.json how far any start has come. A
 * sandbox that has never been set up fails with its step. One that has holds somebody's work, so it stays up.
 */
#include "confined/keeper/core/kits.h"

#include "confined/gateway/gateway.h"
#include "confined/keeper/commands/command.h"
#include "confined/proxy/grants.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/io/steps.h"
#include "model/protocol/guest_files.h"

#include <sys/param.h>
#include <time.h>

enum {
    OUTPUT_TAIL = 640 /* fits in an error, after the label */
};

static struct {
    bool begun, is_loaded;
    struct kit_steps plan;
    struct buf data;
    size_t next, done;
    int64_t deadline;
    struct steps steps;
    struct command *command; /* of the step that is under way */
} setup;

static void run_next(struct keeper *keeper);

static const struct kit_step *current_step(void)
{
    return setup.next < setup.plan.steps.count ? &setup.plan.steps.items[setup.next] : NULL;
}

void kits_cancel(void)
{
    steps_cancel(&setup.steps);
    record_clear(&setup.plan);
    setup.plan.steps.count = 0;
    buf_clear(&setup.data);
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
    if (!setup.is_loaded || setup.done < setup.plan.steps.count) {
        keeper_fail(keeper, why);
        kits_cancel();
        return;
    }
    log_line("%s", why->message);
    record(keeper, "failed", why);
    conclude(keeper);
}

/* `err` has the cause. */
static void fail_step(struct keeper *keeper, const struct error *err, const struct head_tail *tail)
{
    AUTO_JSON json_t *text = head_tail_text(tail);
    const char *output = json_string_value(text);
    int length = (int)strlen(output);
    while (length > 0 && output[length - 1] == '\n')
        length--;
    struct error why = *err;
    if (loop_now() >= setup.deadline)
        fail(&why, ERR_TIMEOUT, "the set-up took more than %d minutes", KITS_SETUP_MS / 60000);
    fail(&why, why.code == ERR_TIMEOUT ? ERR_TIMEOUT : ERR_UNAVAILABLE, "%s failed: %s%s%.*s",
         current_step()->label, why.message, length ? ":\n" : "", length, output);
    error_hint(&why, "%s", current_step()->hint ?: "");
    give_up(keeper, &why);
}

static void on_progress_stored(void *context, json_t *result, const struct error *err)
{
    if (err) {
        give_up(context, err);
        return;
    }
    setup.done = setup.next;
    run_next(context);
}

static void store_progress(void *context, json_t *result, const struct error *unused)
{
    struct keeper *keeper = context;
    struct channel *storing = monitor_store(
        STORED_KITS_PROGRESS, RECORD_JSON(kit_progress, .version = KITS_VERSION, .done = (int64_t)setup.next),
        !keeper->guest.site.settings->throwaway, NULL, NULL);
    steps_await_channel(&setup.steps, storing, on_progress_stored);
}

static void finish_step(struct keeper *keeper)
{
    struct timespec tick;
    if (++setup.next <= setup.done)
        run_next(keeper);
    /* Files' times move in ticks, and only a record later than the kits' files tells them from the user's. */
    else if (!current_step() && !keeper->guest.site.settings->throwaway &&
             clock_getres(CLOCK_REALTIME_COARSE, &tick) == 0)
        steps_sleep(&setup.steps, 2 * tick.tv_nsec / 1000000 + 1, store_progress);
    else
        store_progress(keeper, NULL, NULL);
}

static void on_step_ended(void *context, json_t *result, const struct error *err)
{
    RECORD_FROM(guest_exit, status, result);
    struct error why;
    if (result && status.exit_code <= 0) { /* only an `exec` has one */
        finish_step(context);
        return;
    }
    if (status.error)
        error_from_json(&why, status.error);
    else if (status.out_of_memory)
        fail(&why, ERR_UNAVAILABLE, "it was killed for lack of memory");
    else
        fail(&why, ERR_UNAVAILABLE, "it exited with status %lld", (long long)status.exit_code);
    fail_step(context, err ?: &why, &setup.command->output[LANE_MAIN]);
}

/* `plan` has the request and its input. */
static void run(struct keeper *keeper, struct command_plan plan, channel_done_fn *next)
{
    plan.deadline_ms = MAX(setup.deadline - loop_now(), 0) + 1;
    plan.tail_max = OUTPUT_TAIL;
    plan.merges = true;
    setup.command = command_await(keeper, plan, &setup.steps, next);
}

static void send_step(struct keeper *keeper)
{
    const struct kit_step *step = current_step();
    size_t offset = (size_t)step->offset, size = (size_t)step->size;
    if (!json_is_object(step->request) || offset > setup.data.length || size > setup.data.length - offset) {
        fail_step(keeper, FAILURE(ERR_INTERNAL, "its stored copy is damaged"), &(struct head_tail){0});
        return;
    }
    run(keeper,
        (struct command_plan){json_incref(step->request), .input = buf_text(&setup.data) + offset,
                              .input_length = size},
        on_step_ended);
}

static void on_probed(void *context, json_t *result, const struct error *err)
{
    if (err && err->code == ERR_NOT_FOUND)
        send_step(context);
    else if (!err || err->code == ERR_DENIED || err->code == ERR_INVALID_ARGUMENT) /* there, but unreadable */
        finish_step(context);
    else
        on_step_ended(context, NULL, err);
}

/* The file whose presence ends the step, to be freed, or NULL. In a :rw mount, the user may have edited it.
 */
static char *path_to_spare(const struct keeper *keeper, const struct kit_step *step)
{
    if (step->unless_exists)
        return xstrdup(step->unless_exists);
    if (setup.next >= setup.done || !streq(json_get_string(step->request, "op", ""), "tree_put"))
        return NULL;
    RECORD_FROM(guest_file, file, step->request);
    AUTO_FREE char *path = xasprintf("%s%s", file.path ?: "", file.name ?: "");
    const struct mount_config *mount = config_mount_around(keeper->guest.site.settings, path);
    return mount && mount->writable ? TAKE(path) : NULL;
}

static void run_next(struct keeper *keeper)
{
    while (setup.next < setup.done && current_step() && current_step()->once)
        setup.next++;
    AUTO_FREE char *path = current_step() ? path_to_spare(keeper, current_step()) : NULL;
    if (!current_step()) {
        record(keeper, "ready", NULL);
        conclude(keeper);
    } else if (path) {
        run(keeper, (struct command_plan){GUEST_FILE_REQUEST("file_read", .path = path)}, on_probed);
    } else {
        send_step(keeper);
    }
}

static int load(const struct site *site, struct error *err)
{
    AUTO_JSON json_t *plan = NULL;
    if (file_read(site->dir_fd, KITS_FOLDER "/" KITS_DATA, KITS_STORED_MAX, &setup.data, err) < 0 ||
        json_read_file(site->dir_fd, KITS_FOLDER "/" KITS_STEPS, KITS_VERSION, &plan, err) < 0)
        return -1;
    RECORD_FROM(kit_progress, progress, monitor_recall(STORED_KITS_PROGRESS));
    setup.done = (size_t)progress.done;
    record_read(&kit_steps_record, plan, &setup.plan, NULL);
    setup.is_loaded = true;
    return 0;
}

void kits_set_up(struct keeper *keeper)
{
    const struct lifecycle *life = &keeper->life;
    if (setup.begun || lifecycle_has(life, PHASE_SET_UP) || !lifecycle_has(life, PHASE_GREETED) ||
        !lifecycle_has(life, PHASE_CA_FILES))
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
        setup.deadline = loop_now() + KITS_SETUP_MS;
        setup.steps.context = keeper;
        run_next(keeper);
    }
}

void kits_add_variables(const struct keeper *keeper, json_t *env)
{
    FOR_EACH_ITEM(kit, keeper->guest.site.settings->kits) {
        json_object_update(env, kit->env);
        FOR_EACH_ITEM(credential, kit->credentials)
            grants_add_alias(keeper->grants, credential->secret, credential->env, env);
    }
}

void kits_add_status(struct keeper *keeper, struct sandbox_status *status)
{
    if (status->kits.count == 0)
        return;
    const struct error *failure = lifecycle_refusal(&keeper->life, CONDITION_SET_UP_FAILED);
    status->setup = record_allocate(status, sizeof(*status->setup));
    status->setup->status = keeper->saved.setup.status ?: "starting";
    status->setup->detail = failure ? failure->message : current_step() ? current_step()->label : NULL;
    FOR_EACH_ITEM(kit, status->kits)
        FOR_EACH_ITEM(port, kit->ports) {
            AUTO_FREE char *url = NULL;
            if (gateway_port_url(keeper->gateway, (int)port->port, &url, IGNORE_ERROR) == 0)
                port->url = record_copy_text(status, url);
        }
}
