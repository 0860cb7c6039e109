/*
 * hutch probe. The checks run in a page of ours (share/probe/), which asks for one tool call at a time and
 * is told how it went. That page lives in the sandbox and so is hostile: it gets only computer_* tools, and
 * only so many steps.
 */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/cmdline/terminal.h"
#include "host/sandbox/client.h"
#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/status.h"

#include <signal.h>

enum {
    CALL_MS = 60000,
    STEPS_MAX = 2000,
    PIECE_MAX = 256 << 10 /* even with every byte escaped, this fits in one browser_evaluate */
};

/* What the page wants next: to end, to report a check, or a call. */
RECORD(step, (BOOL, done), (TEXT, check), (BOOL, passed), (JSON, expected), (JSON, got),
       (TEXT, tool, .otherwise_text = ""), (JSON, arguments));

static const char *const scripts[] = {"runner.js", "checks.js"};
static const int signals[] = {SIGHUP, SIGINT, SIGTERM};

struct probe {
    struct mux *keeper;
    json_t *checks;
    int passed, failed;
};

/* Steals `arguments`; `result` may be NULL. */
static int call(struct probe *probe, const char *tool, json_t *arguments, json_t **result, struct error *err)
{
    json_t *request = client_request(tool, arguments);
    json_decref(arguments);
    return client_call(probe->keeper, request, CALL_MS, result, err);
}

static int evaluate(struct probe *probe, const char *expression, json_t **result, struct error *err)
{
    return call(probe, "browser_evaluate", json_pack("{s:o}", "expression", json_text(expression)), result,
                err);
}

static int read_asset(const char *name, struct buf *out, struct error *err)
{
    AUTO_FREE char *relative = xasprintf("share/hutch/probe/%s", name);
    return install_read(relative, out, err);
}

static int load_page(struct probe *probe, struct error *err)
{
    AUTO_BUF struct buf page = {0};
    AUTO_BUF struct buf url = {0};
    if (read_asset("page.html", &page, err) < 0)
        return -1;
    buf_append_text(&url, "data:text/html;base64,");
    base64_append_encoded(&url, page.data, page.length);
    if (call(probe, "browser_navigate", json_pack("{s:s}", "url", buf_text(&url)), NULL, err) < 0)
        return -1;
    FOR_EACH(name, scripts) {
        AUTO_BUF struct buf script = {0};
        if (read_asset(*name, &script, err) < 0 || evaluate(probe, buf_text(&script), NULL, err) < 0)
            return -1;
    }
    return 0;
}

/* Makes the call that a step asks for. A screenshot can outgrow an expression, so outcomes go in pieces. */
static int serve_call(struct probe *probe, const struct step *step, struct error *err)
{
    const char *tool = step->tool;
    if (!after_prefix(tool, "computer_"))
        return fail(err, ERR_DENIED, "the probe's page asked for \"%.100s\", which is not a screen tool",
                    tool);
    struct error refusal;
    json_t *result = NULL;
    AUTO_JSON json_t *outcome = call(probe, tool, json_incref(step->arguments), &result, &refusal) == 0
                                    ? json_pack("{s:o}", "result", result)
                                    : json_pack("{s:o}", "error", error_to_json(&refusal));
    AUTO_FREE char *text = json_dumps(outcome, JSON_COMPACT | JSON_ENSURE_ASCII);
    for (const char *rest = text; *rest; rest += strnlen(rest, PIECE_MAX)) {
        AUTO_JSON json_t *piece = json_stringn(rest, strnlen(rest, PIECE_MAX));
        AUTO_FREE char *literal = json_dumps(piece, JSON_ENCODE_ANY);
        AUTO_FREE char *expression = xasprintf("probe.hear(%s)", literal);
        if (evaluate(probe, expression, NULL, err) < 0)
            return -1;
    }
    return 0;
}

static void record_check(struct probe *probe, const struct step *step)
{
    json_t *row = json_pack("{s:o, s:b}", "name", json_text(step->check), "passed", step->passed);
    json_array_append_new(probe->checks, row);
    json_t *expected = step->expected ?: json_null(), *got = step->got ?: json_null();
    if (!step->passed)
        json_object_update_new(row, json_pack("{s:O, s:O}", "expected", expected, "got", got));
    probe->passed += step->passed;
    probe->failed += !step->passed;
    output_colour(step->passed ? COLOUR_GREEN : COLOUR_RED);
    output_text(step->passed ? "pass" : "FAIL");
    output_colour(COLOUR_NONE);
    output_text("  %s\n", step->check);
    AUTO_FREE char *wanted = json_dumps(expected, JSON_ENCODE_ANY), *found = json_dumps(got, JSON_ENCODE_ANY);
    if (!step->passed)
        output_text("      expected: %s\n      got:      %s\n", wanted, found);
}

static int run_checks(struct probe *probe, struct error *err)
{
    for (int steps = 0; steps < STEPS_MAX; steps++) {
        AUTO_JSON json_t *answer = NULL;
        if (interrupt_signal)
            return fail(err, ERR_UNAVAILABLE, "the probe was interrupted");
        if (evaluate(probe, "probe.next()", &answer, err) < 0)
            return error_prefix(err, "the probe lost its page");
        RECORD_FROM(step, step, json_object_get(answer, "value"));
        if (step.done)
            return 0;
        if (step.check)
            record_check(probe, &step);
        else if (serve_call(probe, &step, err) < 0)
            return -1;
    }
    return fail(err, ERR_TOO_LARGE, "the probe's page did not finish in %d steps", STEPS_MAX);
}

/* The page lets go after each check, but may have been cut short. It never holds another button. */
static int leave_tab(struct probe *probe, const char *id, struct error *err)
{
    call(probe, "computer_keyboard_up", NULL, NULL, err);
    call(probe, "computer_pointer_up", NULL, NULL, err);
    return call(probe, "browser_tabs", json_pack("{s:s, s:s}", "action", "close", "id", id), NULL, err);
}

static int start_desktop_browser(struct probe *probe, const char *name, struct error *err)
{
    AUTO_JSON json_t *answer = NULL;
    if (call(probe, "status", json_pack("{s:s}", "name", name), &answer, err) < 0)
        return -1;
    RECORD_FROM(sandbox_status, status, answer);
    AUTO_RECORD struct service_status desktop;
    status_find_service(&status, "desktop", &desktop);
    if (!streq(desktop.status, "ready"))
        return 0;
    return call(probe, "browser_start", json_pack("{s:b}", "for_desktop", true), NULL, err);
}

/* The tab opens blank, so that its id is known whatever becomes of the page. */
static int run_in_new_tab(struct probe *probe, struct error *err)
{
    AUTO_JSON json_t *listing = NULL;
    if (call(probe, "browser_tabs", json_pack("{s:s}", "action", "new"), &listing, err) < 0)
        return -1;
    const json_t *tabs = json_object_get(listing, "tabs"); /* oldest first */
    const char *id = json_get_string(json_array_get(tabs, json_array_size(tabs) - 1), "id", "");
    if (load_page(probe, err) == 0 && run_checks(probe, err) == 0)
        return leave_tab(probe, id, err);
    leave_tab(probe, id, IGNORE_ERROR);
    return -1;
}

int cli_probe(json_t *arguments, struct error *err)
{
    RECORD_FROM(args_probe, args, arguments);
    AUTO_CLIENT struct mux *keeper = client_connect(args.name, err);
    AUTO_JSON json_t *checks = json_array();
    struct probe probe = {.keeper = keeper, .checks = checks};
    if (!keeper || start_desktop_browser(&probe, args.name, err) < 0)
        return -1;

    FOR_EACH(number, signals)
        interrupt_catch(*number, true);
    int finished = run_in_new_tab(&probe, err);
    interrupts_end();
    if (finished < 0)
        return -1;

    bool ok = probe.passed > 0 && probe.failed == 0;
    AUTO_JSON json_t *report = json_pack("{s:b, s:O}", "ok", ok, "checks", checks);
    output_text("%d passed, %d failed\n", probe.passed, probe.failed);
    output_result(report);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
