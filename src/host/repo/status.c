/* `hutch repo status` and `hutch repo remove`. */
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
    size_t index;
    json_t *id;
    json_array_foreach(json_object_get(site->config, "secrets"), index, id)
        if (json_array_has(stored, id) && !json_array_has(names, id))
            json_array_append(names, id);
    return names;
}

static json_t *describe(const struct repo *repo)
{
    static const char *const stored[] = {"root", "agent", "mode", "template", "kits"};
    struct error ignored;
    AUTO_SITE struct site site = SITE_INIT;
    AUTO_JSON json_t *sandbox = NULL;
    bool exists = site_open(&site, repo->sandbox, false, &ignored) == 0 && site_load(&site, &ignored) == 0 &&
                  sandbox_status(repo->sandbox, &sandbox, &ignored) == 0;
    const char *state = json_get_string(sandbox, "state", "gone");
    AUTO_FREE char *inside = repo_inside(repo);
    json_t *status = json_pack("{s:s++, s:s, s:s, s:s, s:o}", "repository", repo->remote.owner, "/",
                               repo->remote.name, "host", repo->remote.host, "sandbox", repo->sandbox,
                               "state", state, "path", json_text(inside));
    FOR_EACH(key, stored)
        json_object_set(status, *key, json_object_get(repo->settings, *key));
    json_object_set_new(status, "secrets", exists ? secret_names(&site) : json_array());
    AUTO_CLIENT struct mux *keeper = streq(state, "running") ? client_connect_site(&site, &ignored) : NULL;
    for (const struct repo_part *const *part = repo_parts; *part; part++)
        if ((*part)->describe)
            (*part)->describe(repo, keeper, status);
    return status;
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
    static const char *const rows[] = {"repository", "host", "root",     "sandbox", "state",  "path",
                                       "agent",      "mode", "template", "kits",    "secrets"};
    AUTO_JSON json_t *status = describe(repo);
    if (output_is_json())
        return output_json(status);
    FOR_EACH(key, rows)
        print_row(*key, json_object_get(status, *key));
    for (const struct repo_part *const *part = repo_parts; *part; part++) {
        AUTO_JSON json_t *summary = (*part)->summarise ? (*part)->summarise(status) : NULL;
        if (summary)
            print_row((*part)->label, summary);
    }
    return 0;
}

int repo_status(json_t *arguments)
{
    AUTO_REPO struct repo repo = {0};
    struct error err;
    return repo_open_ready(&repo, &err) < 0 ? output_failure(&err) : repo_show(&repo);
}

int repo_remove(json_t *arguments)
{
    AUTO_REPO struct repo repo = {0};
    struct error err, ignored;
    AUTO_STAGING struct staging staging = {0};
    if (repo_open_as_stored(&repo, &err) < 0 || staging_open(&staging, &repo, &err) < 0)
        return output_failure(&err);
    bool may_hold_work =
        !json_get_bool(arguments, "force") && sandbox_check_absent(repo.sandbox, &ignored) < 0;
    if ((may_hold_work && work_check_saved(&repo, true, &err) < 0) ||
        sandbox_remove(repo.sandbox, true, &err) < 0 ||
        secrets_remove_all(store_root(&err), repo.sandbox, &err) < 0 || repo_dismantle(&repo, &err) < 0)
        return output_failure(&err);
    AUTO_JSON json_t *result = json_pack("{s:s++, s:s, s:s}", "repository", repo.remote.owner, "/",
                                         repo.remote.name, "sandbox", repo.sandbox, "state", "gone");
    if (output_is_json())
        return output_json(result);
    output_text("removed %s, with its remote, token and settings\n", repo.sandbox);
    return 0;
}
