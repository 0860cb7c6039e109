/* Runs a plan on a screen, as one wait of a job. */
#include "confined/tools/input/input.h"

#include "confined/tools/core/screen.h"
#include "confined/tools/core/screenshot.h"
#include "confined/tools/input/plan.h"
#include "lib/base/text.h"

struct run {
    struct job *job;
    struct screen *screen;
    struct input_state before;
    struct plan plan;
    struct steps performing;
    job_step *next; /* NULL if the plan is the whole job */
};

static struct run *new_run(struct job *job, struct screen *screen, job_step *next)
{
    struct run *run = NEW(struct run);
    *run = (struct run){
        .job = job,
        .screen = screen,
        .before = screen->state,
        .plan = {.state = screen->state, .area = screen_area_whole(screen->driver->size(screen))},
        .performing.context = run,
        .next = next,
    };
    return run;
}

static void free_run(struct run *run)
{
    batch_clear(&run->plan.batch);
    free(run);
}

static void undo(struct run *run)
{
    AUTO_BATCH struct batch releases = {0};
    batch_undo(&run->plan.batch, &run->before, &releases);
    run->screen->driver->release(run->screen, &releases);
}

static void cancel_run(void *pending)
{
    struct run *run = pending;
    steps_cancel(&run->performing);
    undo(run);
    free_run(run);
}

static void answer(const struct run *run)
{
    const struct plan *plan = &run->plan;
    struct point pointer = screen_area_from_screen(&plan->area, run->screen->state.pointer);
    json_t *result =
        plan->wants_position ? json_pack("{si si}", "x", pointer.x, "y", pointer.y) : json_object();
    if (!plan->wants_picture) {
        job_finish(run->job, result);
        return;
    }
    if (plan->batch.count > 0 || plan->wants_position)
        run->job->result = json_incref(result); /* which stands even if the capture fails */
    json_decref(result);
    screenshot_of_area(run->job, &plan->picture);
}

static void on_performed(void *context, json_t *result, const struct error *err)
{
    struct run *run = context;
    const struct toolset *toolset = run->job->toolset;
    run->job->steps.cancel = NULL;
    if (toolset->page && run->screen != toolset->tab_screen && run->plan.batch.count > 0) {
        page_showing(toolset->page)->changes++;
        page_showing(toolset->page)->had_input = true;
    }
    if (err) {
        undo(run);
        job_fail(run->job, err);
    } else if (run->next) {
        run->next(run->job, NULL);
    } else {
        answer(run);
    }
    free_run(run);
}

/* `status` and `err` are those of compiling the plan. */
static void start(struct run *run, int status, const struct error *err)
{
    if (status < 0) {
        job_fail(run->job, err);
        free_run(run);
        return;
    }
    run->screen->driver->perform(run->screen, &run->plan.batch, &run->performing, on_performed);
    steps_await(&run->job->steps, cancel_run, run, NULL);
}

/* `arguments` is stolen. */
static void run_in_tab(struct job *job, const char *tool, json_t *arguments, job_step *next)
{
    struct screen *tab = job->toolset->tab_screen;
    memmove(tab->state.keys, job->toolset->screen->state.keys, sizeof(tab->state.keys));
    struct run *run = new_run(job, tab, next);
    struct error err;
    start(run, gesture_compile(tool, arguments, &run->plan, &err), &err);
    json_decref(arguments);
}

void input_move_in_tab(struct job *job, double x, double y, job_step *next)
{
    run_in_tab(job, "computer_pointer_move", json_pack("{sf sf}", "x", x, "y", y), next);
}

void input_click_in_tab(struct job *job, double x, double y, job_step *next)
{
    run_in_tab(job, "computer_click", json_pack("{sf sf}", "x", x, "y", y), next);
}

static int compile(const struct job *job, struct plan *plan, struct error *err)
{
    if (screen_area_parse(json_get_string(job->arguments, "frame_id", NULL), plan->area.extent, &plan->area,
                          err) < 0)
        return -1;
    if (streq(job->tool->name, "computer_action"))
        return action_compile(json_object_get(job->arguments, "action"), plan, err);
    return gesture_compile(job->tool->name, job->arguments, plan, err);
}

void run_input(struct job *job)
{
    struct run *run = new_run(job, job->toolset->screen, NULL);
    struct error err;
    start(run, compile(job, &run->plan, &err), &err);
}

void run_computer_wait(struct job *job)
{
    job_sleep(job, json_get_integer(job->arguments, "ms", 0), job_done);
}
