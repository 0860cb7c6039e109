/* hutch prune. */
#include "host/sandbox/prune.h"
#include "host/cli/commands.h"
#include "host/cmdline/output.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static size_t count(const json_t *plan, const char *key)
{
    return json_array_size(json_object_get(plan, key));
}

static void print_rows(const json_t *list, const char *kind, const char *key)
{
    size_t index;
    json_t *entry;
    json_array_foreach(list, index, entry)
        output_text("%-11s%9.1f MiB  %s\n", kind, (double)json_get_integer(entry, "bytes", 0) / (1 << 20),
                    json_get_string(entry, key, ""));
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

int cli_prune(json_t *arguments)
{
    struct error err;
    AUTO_JSON json_t *plan = NULL;
    RECORD_FROM(args_prune, args, arguments);
    if (prune_list(args.older_than_ms, &plan, &err) < 0)
        return output_failure(&err);
    if (output_is_json()) {
        json_object_set_new(plan, "deleted", json_boolean(args.yes));
        return args.yes && prune_delete(plan, &err) < 0 ? output_failure(&err) : output_json(plan);
    }
    if (count(plan, "sandboxes") + count(plan, "artifacts") == 0) {
        output_text("nothing to prune\n");
        return 0;
    }
    print_rows(json_object_get(plan, "sandboxes"), "sandbox", "name");
    print_rows(json_object_get(plan, "artifacts"), "artifacts", "path");
    if ((!args.yes && confirm(&err) < 0) || prune_delete(plan, &err) < 0)
        return output_failure(&err);
    output_text("sandboxes deleted: %zu; folders of artifacts deleted: %zu\n", count(plan, "sandboxes"),
                count(plan, "artifacts"));
    return 0;
}
