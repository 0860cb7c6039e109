/* Printing what kits add to a sandbox. */
#include "host/cmdline/output.h"
#include "host/cmdline/show.h"
#include "lib/base/text.h"

#include <stdio.h>

/* The rules are in their canonical form, which is safe to print. */
static char *join_rules(const json_t *rules)
{
    struct buf text = {0};
    for (size_t i = 0; i < json_array_size(rules); i++)
        buf_printf(&text, "%s%s", i ? ", " : "", json_string_value(json_array_get(rules, i)) ?: "");
    return text.length ? buf_take(&text) : NULL;
}

static const char *const lists[] = {"allow", "deny"};

void show_kit_rules(const json_t *kits)
{
    size_t index;
    json_t *kit;
    json_array_foreach(kits, index, kit)
        FOR_EACH(list, lists) {
            AUTO_FREE char *rules = join_rules(json_object_get(kit, *list));
            if (rules)
                fprintf(stderr, "kit %s adds network rules: %s %s\n", json_get_string(kit, "name", ""), *list,
                        rules);
        }
}

void show_kit(const json_t *kit)
{
    const char *version = json_get_string(kit, "version", NULL);
    output_text("%s%s%s\n", json_get_string(kit, "name", ""), version ? " " : "", version ?: "");
    FOR_EACH(list, lists) {
        AUTO_FREE char *rules = join_rules(json_object_get(kit, *list));
        if (rules)
            output_text("  %-10s %s\n", *list, rules);
    }
    size_t index;
    json_t *item;
    json_array_foreach(json_object_get(kit, "credentials"), index, item)
        output_text("  %-10s %s, as %s if it is granted\n", "secret", json_get_string(item, "secret", ""),
                    json_get_string(item, "env", ""));
    json_array_foreach(json_object_get(kit, "ports"), index, item)
        output_text("  port %-5d %s\n", (int)json_get_integer(item, "port", 0),
                    json_get_string(item, "url", ""));
}
