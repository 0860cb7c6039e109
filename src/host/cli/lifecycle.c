/* Starting and listing: sandboxes, and the services in them. */
#include "host/cli/commands.h"
#include "host/cmdline/show.h"
#include "host/cmdline/starting.h"
#include "host/sandbox/config.h"
#include "host/sandbox/sandbox.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "model/status.h"

/* `service` is NULL for the bare sandbox. */
static int start(const char *operation, const char *service, json_t *arguments, struct error *err)
{
    struct sandbox sandbox;
    RECORD_FROM(args_start, args, arguments);
    struct sandbox_wish wish = {args.name, service ?: "sandbox", arguments, .made_for = service,
                                .announce_kits = show_kit_rules};
    if (sandbox_acquire(&sandbox, &wish, err) < 0)
        return -1;
    AUTO_JSON json_t *own = params_select(operation_find(operation)->params, arguments, false);
    return starting_finish(&sandbox, operation, own);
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

int cli_start(json_t *arguments, struct error *err)
{
    RECORD_FROM(args_start, args, arguments);
    if (args.file && computer_file_apply(args.file, arguments, err) < 0)
        return -1;
    if (args.file) {
        json_t *browser = json_object(), *ide = json_object();
        starting_add_browser_program(browser);
        add_ide_program(ide);
        json_object_set_new(arguments, "programs",
                            json_pack("{sO so so}", "desktop", browser, "browser", browser, "ide", ide));
    }
    return start("start", NULL, arguments, err);
}

int cli_start_service(const char *service, json_t *arguments, struct error *err)
{
    AUTO_FREE char *operation = xasprintf("%s_start", service);
    (streq(service, "ide") ? add_ide_program : starting_add_browser_program)(arguments);
    return start(operation, service, arguments, err);
}

int cli_list(const char *service, json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *all = NULL;
    if (sandbox_list(&all, err) < 0)
        return -1;
    for (size_t i = json_array_size(all); service && i-- > 0;) {
        RECORD_FROM(sandbox_status, status, json_array_get(all, i));
        if (!json_object_get(status.services, service))
            json_array_remove(all, i);
    }
    return show_list(all);
}

int cli_status(json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *status = NULL;
    RECORD_FROM(args_status, args, arguments);
    return sandbox_status(args.name, &status, err) < 0 ? -1 : show_status(status);
}
