/* browser, desktop and ide open: showing a service's page in the user's own browser. */
#include "host/cli/commands.h"
#include "host/cmdline/opener.h"
#include "host/cmdline/output.h"
#include "host/sandbox/sandbox.h"
#include "lib/base/text.h"

static int find_url(const char *name, const char *service, char **url, struct error *err)
{
    AUTO_JSON json_t *status = NULL;
    if (sandbox_status(name, &status, err) < 0)
        return -1;
    const json_t *entry = json_object_get(json_object_get(status, "services"), service);
    const char *found = json_get_string(entry, "viewer_url", json_get_string(entry, "url", NULL));
    const char *state = json_get_string(entry, "status", "stopped");
    if (found) {
        *url = xstrdup(found);
        return 0;
    }
    if (streq(state, "ready")) {
        fail(err, ERR_UNAVAILABLE, "the %s in sandbox \"%s\" is headless, so it has no viewer", service,
             name);
        return error_hint(err, "start it with --live, or run: hutch screenshot %s -o page.png", name);
    }
    if (streq(state, "failed"))
        fail(err, ERR_COMPUTER_FAILED, "%s", json_get_string(entry, "detail", ""));
    else
        fail(err, ERR_UNAVAILABLE, "no %s is ready in sandbox \"%s\"", service, name);
    return error_hint(err, "hutch %s start --session-id %s%s", service, name,
                      streq(service, "browser") ? " --live" : "");
}

static int open_service(const char *service, json_t *arguments)
{
    struct error err;
    AUTO_FREE char *url = NULL;
    if (find_url(json_get_string(arguments, "name", ""), service, &url, &err) < 0)
        return output_failure(&err);

    AUTO_JSON json_t *result = json_pack("{s:s, s:b}", "url", url, "opened", opener_show(url));
    if (output_is_json())
        return output_json(result);
    output_text("%s\n", url);
    return 0;
}

int cli_browser_open(json_t *arguments)
{
    return open_service("browser", arguments);
}

int cli_desktop_open(json_t *arguments)
{
    return open_service("desktop", arguments);
}

int cli_ide_open(json_t *arguments)
{
    return open_service("ide", arguments);
}
