/* hutch prune. */
#include "host/sandbox/prune.h"
#include "host/cli/commands.h"
#include "host/cmdline/output.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static void print_row(const char *kind, int64_t bytes, const char *what)
{
    output_text("%-11s%9.1f MiB  %s\n", kind, (double)bytes / (1 << 20), what);
}

static int confirm(struct error *err)
{
    char answer[16] = "";
    fflush(stdout);
    fputs("Delete these? [y/N] ", stderr);
    if (!fgets(answer, sizeof(answer), stdin))
        fputc('\n', stderr);
    answer[strcspn(answer, " \r\n")] = '\0';
    if (strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0)
        return 0;
    fail(err, ERR_DENIED, "nothing was deleted");
    return error_hint(err, "`hutch start NAME` takes a sandbox off this list; --yes answers the question");
}

int cli_prune(json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *plan = NULL;
    RECORD_FROM(args_prune, args, arguments);
    if (prune_list(args.older_than_ms, &plan, err) < 0)
        return -1;
    if (output_is_json()) {
        json_object_set_new(plan, "deleted", json_boolean(args.yes));
        return args.yes && prune_delete(plan, err) < 0 ? -1 : output_json(plan);
    }
    RECORD_FROM(prune_plan, offered, plan);
    if (offered.sandboxes.count + offered.artifacts.count == 0) {
        output_text("nothing to prune\n");
        return 0;
    }
    FOR_EACH_ITEM(entry, offered.sandboxes)
        print_row("sandbox", entry->bytes, entry->name);
    FOR_EACH_ITEM(entry, offered.artifacts)
        print_row("artifacts", entry->bytes, entry->path);
    if ((!args.yes && confirm(err) < 0) || prune_delete(plan, err) < 0)
        return -1;
    RECORD_FROM(prune_plan, deleted, plan);
    output_text("sandboxes deleted: %zu; folders of artifacts deleted: %zu\n", deleted.sandboxes.count,
                deleted.artifacts.count);
    return 0;
}
