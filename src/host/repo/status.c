/* `hutch repo status` and `hutch repo remove`. */
#include "model/status.h"
#include "host/cmdline/output.h"
#include "host/repo/part.h"
#include "host/repo/staging.h"
#include "host/repo/verbs.h"
#include "host/repo/work.h"
#include "host/sandbox/store.h"
#include "host/secret_store/store.h"
#include "lib/base/text.h"

/* The sandbox's own, and the shared ones that it was granted and that are stored. */
static json_t *secret_names(const struct site *site)
{
    json_t *names = secret_ids(site->state_root, site->name);
    AUTO_JSON json_t *stored = secret_ids(site->state_root, NULL);
    FOR_EACH_STRING(granted, site->settings->secrets) {
        AUTO_JSON json_t *id = json_string(*granted);
        if (json_array_has(stored, id) && !json_array_has(names, id))
            json_array_append(names, id);
    }
    return names;
}

static void describe(const struct repo *repo, struct repo_report *report)
{
    AUTO_SITE struct site site = SITE_INIT;
    AUTO_JSON json_t *json = NULL;
    bool exists = site_read(&site, repo->sandbox, IGNORE_ERROR) == 0 &&
                  sandbox_status(repo->sandbox, &json, IGNORE_ERROR) == 0;
    RECORD_FROM(sandbox_status, sandbox, json);
    const struct repo_settings *settings = repo->settings;
    AUTO_FREE char *inside = repo_inside(repo);
    report->rows = json_pack("{s:s++, s:s, s:o, s:s, s:s, s:o, s:s, s:s, s:s, s:o, s:o}", "repository",
                             repo->remote.owner, "/", repo->remote.name, "host", repo->remote.host, "root",
                             json_bytes(settings->root), "sandbox", repo->sandbox, "state",
                             exists ? sandbox.state : "gone", "path", json_text(inside), "agent",
                             settings->agent, "mode", settings->mode, "template", settings->template, "kits",
                             settings->kits ? json_from_strv((char *const *)settings->kits) : json_array(),
                             "secrets", exists ? secret_names(&site) : json_array());
    report->status = json_copy(report->rows);
    report->is_running = streq(sandbox.state, "running");
    AUTO_CLIENT struct mux *keeper = report->keeper =
        report->is_running ? client_connect_site(&site, IGNORE_ERROR) : NULL;
    for (const struct repo_part *const *part = repo_parts; *part; part++)
        if ((*part)->describe)
            (*part)->describe(repo, report);
}

static void print_row(const char *label, const json_t *value)
{
    output_text("%-12s", label);
    for (size_t i = 0; i < json_array_size(value); i++)
        output_text("%s%s", i ? ", " : "", json_string_value(json_array_get(value, i)) ?: "");
    output_text("%s\n", json_string_value(value) ?: json_array_size(value) ? "" : "none");
}

int repo_show(const struct repo *repo)
{
    struct repo_report report;
    describe(repo, &report);
    AUTO_JSON json_t *status = report.status, *rows = report.rows;

    const char *label;
    json_t *value;
    json_object_foreach(rows, label, value)
        print_row(label, value);
    return output_result(status);
}

int repo_status(json_t *arguments, struct error *err)
{
    AUTO_REPO struct repo repo = {0};
    return repo_open_ready(&repo, err) < 0 ? -1 : repo_show(&repo);
}

int repo_remove(json_t *arguments, struct error *err)
{
    AUTO_REPO struct repo repo = {0};
    AUTO_STAGING struct staging staging = {0};
    if (repo_open_as_stored(&repo, err) < 0 || staging_open(&staging, &repo, err) < 0)
        return -1;
    RECORD_FROM(args_repo_remove, args, arguments);
    bool may_hold_work = !args.force && sandbox_check_absent(repo.sandbox, IGNORE_ERROR) < 0;
    if ((may_hold_work && work_check_saved(&repo, true, err) < 0) ||
        sandbox_remove(repo.sandbox, true, err) < 0 ||
        secrets_remove_all(store_root(err), repo.sandbox, err) < 0 || repo_dismantle(&repo, err) < 0)
        return -1;
    AUTO_JSON json_t *result = json_pack("{s:s++, s:s, s:s}", "repository", repo.remote.owner, "/",
                                         repo.remote.name, "sandbox", repo.sandbox, "state", "gone");

    output_text("removed %s, with its remote, token and settings\n", repo.sandbox);
    return output_result(result);
}
