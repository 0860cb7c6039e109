/* `hutch profile`. */
#include "api/store.h"
#include "cli/commands.h"
#include "front/output.h"
#include "placement/profiles.h"

#include <string.h>
#include <sys/param.h>
#include <time.h>

static void print_profile(const json_t *profile, int width)
{
    char when[32] = "";
    time_t last_used = json_get_integer(profile, "last_used", 0);
    struct tm local;
    if (last_used > 0 && localtime_r(&last_used, &local))
        strftime(when, sizeof(when), "%F %R", &local);
    output_text("%-*s  %-18s%s\n", width, json_get_string(profile, "id", ""), when,
                json_get_string(profile, "detail", json_get_string(profile, "in_use_by", "-")));
}

int cli_profile_ls(json_t *arguments)
{
    struct error err;
    AUTO_JSON json_t *profiles = NULL;
    const char *root = store_root(&err);
    if (!root || profile_list(root, &profiles, &err) < 0)
        return output_failure(&err);
    if (output_is_json())
        return output_json(profiles);
    size_t index;
    json_t *profile;
    int width = 2;
    json_array_foreach(profiles, index, profile)
        width = MAX(width, (int)strlen(json_get_string(profile, "id", "")));
    output_colour(COLOUR_BOLD);
    output_text("%-*s  %-18s%s\n", width, "ID", "LAST STARTED", "IN USE BY");
    output_colour(COLOUR_NONE);
    json_array_foreach(profiles, index, profile)
        print_profile(profile, width);
    return 0;
}

int cli_profile_rm(json_t *arguments)
{
    struct error err;
    const char *root = store_root(&err), *id = json_get_string(arguments, "id", "");
    if (!root || profile_remove(root, id, &err) < 0)
        return output_failure(&err);
    AUTO_JSON json_t *result = json_pack("{s:s, s:s}", "id", id, "state", "gone");
    if (output_is_json())
        return output_json(result);
    output_text("removed profile %s\n", id);
    return 0;
}
