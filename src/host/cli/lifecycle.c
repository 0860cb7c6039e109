/* Starting and listing: sandboxes, and the services in them. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/cmdline/show.h"
#include "host/cmdline/starting.h"
#include "host/sandbox/computer_file.h"
#include "host/sandbox/sandbox.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <unistd.h>

static const char *sandbox_name(const json_t *arguments)
{
    return json_get_string(arguments, "name", NULL);
}

/* `service` is NULL for the bare sandbox. */
static int start(const char *operation, const char *service, json_t *arguments)
{
    struct sandbox sandbox;
    struct error err;
    struct sandbox_wish wish = {sandbox_name(arguments), service ?: "sandbox", arguments, .made_for = service,
                                .announce_kits = show_kit_rules};
    if (sandbox_acquire(&sandbox, &wish, &err) < 0)
        return output_failure(&err);
    AUTO_JSON json_t *own = params_select(operation_find(operation)->params, arguments, false);
    return starting_finish(&sandbox, operation, own);
}

int cli_browser_start(json_t *arguments)
{
    starting_add_browser_program(arguments);
    return start("browser_start", "browser", arguments);
}

static void add_ide_program(json_t *arguments)
{
    const char *named = getenv("HUTCH_CODE_SERVER") ?: "";
    AUTO_FREE char *on_host = process_locate(*named ? named : "code-server");
    if (*named)
        json_object_set_new(arguments, "program",
                            json_bytes(on_host && strchr(named, '/') ? on_host : named));
    if (on_host)
        json_object_set_new(arguments, "host_program", json_bytes(on_host));
}

int cli_start(json_t *arguments)
{
    AUTO_FREE char *file = json_to_bytes(json_object_get(arguments, "file"));
    struct error err;
    if (file && computer_file_apply(file, arguments, &err) < 0)
        return output_failure(&err);
    if (file) {
        json_t *browser = json_object(), *ide = json_object();
        starting_add_browser_program(browser);
        add_ide_program(ide);
        json_object_set_new(arguments, "programs",
                            json_pack("{sO so so}", "desktop", browser, "browser", browser, "ide", ide));
    }
    return start("start", NULL, arguments);
}

int cli_ide_start(json_t *arguments)
{
    add_ide_program(arguments);
    return start("ide_start", "ide", arguments);
}

int cli_desktop_start(json_t *arguments)
{
    starting_add_browser_program(arguments);
    return start("desktop_start", "desktop", arguments);
}

static int list(const char *service)
{
    struct error err;
    AUTO_JSON json_t *all = NULL;
    if (sandbox_list(&all, &err) < 0)
        return output_failure(&err);
    for (size_t i = json_array_size(all); service && i-- > 0;)
        if (!json_object_get(json_object_get(json_array_get(all, i), "services"), service))
            json_array_remove(all, i);
    return show_list(all);
}

int cli_ls(json_t *arguments)
{
    return list(NULL);
}

int cli_browser_list(json_t *arguments)
{
    return list("browser");
}

int cli_ide_list(json_t *arguments)
{
    return list("ide");
}

int cli_desktop_list(json_t *arguments)
{
    return list("desktop");
}

int cli_status(json_t *arguments)
{
    struct error err;
    AUTO_JSON json_t *status = NULL;
    return sandbox_status(sandbox_name(arguments), &status, &err) < 0 ? output_failure(&err)
                                                                      : show_status(status);
}
