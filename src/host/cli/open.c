/* Links to pages: hutch port, and showing a service's page in the user's own browser. */
#include "host/cli/commands.h"
#include "host/cmdline/opener.h"
#include "host/cmdline/output.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"
#include "lib/base/text.h"
#include "model/protocol/link.h"
#include "model/status.h"

enum {
    ANSWER_MS = 30000
};

/* An opener would also take a file, another program's scheme, or an option. */
static int check_link(const char *name, const char *url, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    return site_read(&site, name, err) ?: link_check_page(url, site.settings->public_url, err);
}

static int print_link(const char *url, json_t *result)
{
    output_text("%s\n", url);
    return output_result(result);
}

int cli_port(json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *result = NULL;
    RECORD_FROM(args_port, args, arguments);
    if (client_ask(args.name, "port", arguments, ANSWER_MS, &result, err) < 0)
        return -1;
    const char *url = json_get_string(result, "url", "");
    return check_link(args.name, url, err) < 0 ? -1 : print_link(url, result);
}

static int explain_no_link(const char *name, const char *service, const struct service_status *entry,
                           struct error *err)
{
    if (streq(entry->status, "ready")) {
        fail(err, ERR_UNAVAILABLE, "the %s in sandbox \"%s\" is headless, so it has no viewer", service,
             name);
        return error_hint(err, "start it with --live, or run: hutch screenshot %s -o page.png", name);
    }
    if (streq(entry->status, "failed"))
        fail(err, ERR_COMPUTER_FAILED, "%s", entry->detail ?: "");
    else
        fail(err, ERR_UNAVAILABLE, "no %s is ready in sandbox \"%s\"", service, name);
    return error_hint(err, "hutch %s start --session-id %s%s", service, name,
                      streq(service, "browser") ? " --live" : "");
}

int cli_open(const char *service, json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *answer = NULL;
    RECORD_FROM(args_browser_open, args, arguments);
    if (sandbox_status(args.name, &answer, err) < 0)
        return -1;
    RECORD_FROM(sandbox_status, status, answer);
    AUTO_RECORD struct service_status entry;
    status_find_service(&status, service, &entry);
    const char *url = entry.viewer_url ?: entry.url;
    if ((url ? check_link(args.name, url, err) : explain_no_link(args.name, service, &entry, err)) < 0)
        return -1;
    AUTO_JSON json_t *result = json_pack("{s:s, s:b}", "url", url, "opened", opener_show(url));
    return print_link(url, result);
}
