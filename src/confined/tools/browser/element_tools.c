/* browser_click, browser_fill and browser_upload. */
#include "confined/tools/browser/effects.h"
#include "confined/tools/browser/element.h"
#include "model/placement.h"

enum {
    CHOOSER_MS = 3000,
    CHOOSER_POLL_MS = 10,
    OFFER_MS = 60000,
};

RECORD(fill_plan, (JSON, expected), (INTEGER, clicks), (TEXT, insert));

static void settle_and_finish(struct job *job, json_t *unused)
{
    element_settle(job, job_done);
}

void run_browser_click(struct job *job)
{
    if (element_begin(job))
        element_click(job, true, settle_and_finish);
}

/* Filling: the script sets the value, or plans the real input that will; then the value is read back. */

static void on_verified(struct job *job, json_t *answer)
{
    job_finish(job, json_pack("{ss*}", "value", json_get_string(answer, "value", NULL)));
}

static void verify(struct job *job, json_t *unused)
{
    json_t *request = json_pack("{sO*}", "expected", element_notes(job)->expected);
    element_call(job, (struct script_call){.method = "verify", .request = request}, on_verified);
}

static void settle_and_verify(struct job *job, json_t *unused)
{
    element_settle(job, verify);
}

static void fill(struct job *job, json_t *unused);

static void on_planned(struct job *job, json_t *answer)
{
    RECORD_FROM(fill_plan, plan, answer);
    struct element_notes *notes = element_notes(job);
    bool first = !notes->expected;
    json_decref(notes->expected);
    notes->expected = json_incref(plan.expected) ?: json_null();
    if (plan.clicks > 0)
        element_click(job, true, plan.clicks > 1 && first ? fill : settle_and_verify);
    else if (plan.insert)
        job_cdp(job, element_notes(job)->document.session, "Input.insertText",
                json_pack("{ss}", "text", plan.insert), settle_and_verify);
    else
        settle_and_verify(job, NULL);
}

static void fill(struct job *job, json_t *unused)
{
    json_t *request = json_pack("{sO}", "value", json_object_get(job->arguments, "value"));
    effects_set_acting(element_notes(job)->effects, true);
    element_call(job, (struct script_call){.method = "fill", .request = request}, on_planned);
}

void run_browser_fill(struct job *job)
{
    if (element_begin(job))
        fill(job, NULL);
}

/* Uploading: the files are first tried on an input of our own, so that a bad path leaves the page alone. */

static void call_with_paths(struct job *job, const char *method, job_step *next)
{
    struct script_call call = {
        .method = method,
        .request = json_pack("{sO}", "paths", element_notes(job)->paths),
        .handle = json_string_value(element_notes(job)->input),
    };
    element_call(job, call, next);
}

static void keep_input(struct job *job, const json_t *input)
{
    json_decref(element_notes(job)->input);
    element_notes(job)->input = json_string(json_get_string(input, "objectId", ""));
}

static void give_files(struct job *job, job_step *next)
{
    job_cdp(job, element_notes(job)->document.session, "DOM.setFileInputFiles",
            json_pack("{ss sO}", "objectId", json_string_value(element_notes(job)->input), "files",
                      element_notes(job)->paths),
            next);
}

static void on_input_checked(struct job *job, json_t *unused)
{
    effects_set_acting(element_notes(job)->effects, true);
    give_files(job, settle_and_finish);
}

static void on_input(struct job *job, json_t *input)
{
    keep_input(job, input);
    call_with_paths(job, "checkInput", on_input_checked);
}

static void look_for_chooser(struct job *job, json_t *unused)
{
    json_int_t node = effects_chooser(element_notes(job)->effects);
    if (node)
        document_resolve(job, &element_notes(job)->document, node, on_input);
    else if (loop_now() < element_notes(job)->deadline)
        job_sleep(job, CHOOSER_POLL_MS, look_for_chooser);
    else
        element_refuse(job, ERR_INVALID_ARGUMENT,
                       "is not a file input, and a click on it opened no file chooser",
                       "call browser_read to see what the click did");
}

static void on_opener_clicked(struct job *job, json_t *unused)
{
    element_notes(job)->deadline = loop_now() + CHOOSER_MS;
    look_for_chooser(job, NULL);
}

static void on_upload_planned(struct job *job, json_t *plan)
{
    if (json_get_bool(plan, "direct")) {
        element_call(job, (struct script_call){.method = "fileInput", .answer = ANSWER_HANDLE}, on_input);
        return;
    }
    effects_catch_chooser(element_notes(job)->effects, true);
    element_click(job, false, on_opener_clicked);
}

static void on_files_checked(struct job *job, json_t *unused)
{
    element_call(job, (struct script_call){.method = "planUpload"}, on_upload_planned);
}

static void on_trial_filled(struct job *job, json_t *unused)
{
    call_with_paths(job, "checkFiles", on_files_checked);
}

static void on_trial_input(struct job *job, json_t *input)
{
    keep_input(job, input);
    give_files(job, on_trial_filled);
}

static void try_files(struct job *job, json_t *paths)
{
    if (!element_begin(job))
        return;
    element_notes(job)->paths = json_is_array(paths) ? json_incref(paths) : json_array();
    element_call(job, (struct script_call){.method = "trialInput", .answer = ANSWER_HANDLE}, on_trial_input);
}

static void on_offered(struct job *job, json_t *result)
{
    try_files(job, json_object_get(result, "paths"));
}

void run_browser_upload(struct job *job)
{
    const json_t *given = json_object_get(job->arguments, "paths");
    if (json_array_size(given) == 0) {
        job_refuse(job, ERR_INVALID_ARGUMENT, "paths: name at least one file");
        return;
    }
    AUTO_JSON json_t *paths = json_array();
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *path = json_string_value(json_array_get(given, i));
        json_array_append_new(paths, *path == '/'
                                         ? json_string(path)
                                         : json_sprintf("%s/%s", job->toolset->guest->workspace, path));
    }
    const struct guest_link *guest = job->toolset->guest;
    if (is_adopted(&guest->site)) /* the browser may run as a user who cannot read them */
        steps_await_channel(&job->steps,
                            mux_call(guest->mux, json_pack("{ss sO}", "op", "file_offer", "paths", paths),
                                     OFFER_MS, NULL, NULL),
                            job_then(job, on_offered));
    else
        try_files(job, paths);
}
