/* `hutch profile`. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/placement/profiles.h"

#include <string.h>
#include <sys/param.h>

enum {
    COLUMN_MAX = 64
};

static void print_profile(const json_t *profile, int width)
{
    struct time_text when = output_format_time(json_get_integer(profile, "last_used", 0));
    output_text("%-*s  %-18s%s\n", width, json_get_string(profile, "id", ""), when.text,
                json_get_string(profile, "detail", json_get_string(profile, "in_use_by", "-")));
}

int cli_profile_ls(json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *profiles = NULL;
    RECORD_FROM(args_profile_ls, args, arguments);
    if (profile_list_on(args.placement ?: "local", &profiles, err) < 0)
        return -1;
    size_t index;
    json_t *profile;
    int width = 2;
    json_array_foreach(profiles, index, profile)
        width = MAX(width, (int)strnlen(json_get_string(profile, "id", ""), COLUMN_MAX));
    output_colour(COLOUR_BOLD);
    output_text("%-*s  %-18s%s\n", width, "ID", "LAST STARTED", "IN USE BY");
    output_colour(COLOUR_NONE);
    json_array_foreach(profiles, index, profile)
        print_profile(profile, width);
    return output_result(profiles);
}

int cli_profile_rm(json_t *arguments, struct error *err)
{
    RECORD_FROM(args_profile_rm, args, arguments);
    if (profile_remove_on(args.placement ?: "local", args.id, err) < 0)
        return -1;
    AUTO_JSON json_t *result = json_pack("{s:s, s:s}", "id", args.id, "state", "gone");
    output_text("removed profile %s\n", args.id);
    return output_result(result);
}
