#include "host/server/core/allowances.h"

#include "host/placement/placement.h"
#include "host/server/core/server.h"
#include "lib/base/text.h"
#include "model/kit/trust.h"
#include "model/operations/operations.h"

static json_t *mountable; /* {source: writable}, without links */

static bool strip_mode(char *text)
{
    char *mode = strrchr(text, ':');
    bool writable = mode && strcasecmp(mode, ":rw") == 0;
    text[strcspn(text, ":")] = '\0';
    return writable;
}

/* A workload that can write above an allowed folder could put a link in its place. */
static int check_none_below(const json_t *mounts, struct error *err)
{
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        AUTO_FREE char *text = json_to_bytes(json_array_get(mounts, i));
        AUTO_FREE char *outer = strip_mode(text) ? realpath(text, NULL) : NULL;
        const char *source;
        json_t *writable;
        json_object_foreach(mountable, source, writable) {
            const char *rest = outer ? after_prefix(source, outer) : NULL;
            if (!rest || *rest != '/')
                continue;
            fail(err, ERR_INVALID_ARGUMENT, "--allow-mount: %s is in %s, which sandboxes can change", source,
                 outer);
            return error_hint(err, "leave one of the two out, or make the outer one read-only");
        }
    }
    return 0;
}

static int check_allowed_mount(const char *text, struct error *err)
{
    const char *mode = strchr(text, ':');
    if (!mode || strcasecmp(mode, ":rw") == 0 || strcasecmp(mode, ":ro") == 0)
        return 0;
    return fail(err, ERR_INVALID_ARGUMENT, "expected DIR[:ro|:rw]; callers choose the path inside");
}

static int check_allowed_port(const char *text, struct error *err)
{
    return parse_integer(text, 1, UINT16_MAX, &(int64_t){0}, err);
}

static int check_allowed_placement(const char *text, struct error *err)
{
    return placement_find(text, err) ? 0 : -1;
}

/* A value that no caller could give would allow nothing. */
static int check_allowed_values(struct error *err)
{
    static const struct {
        const char *option, *flag;
        int (*check)(const char *text, struct error *err);
    } lists[] = {
        {"allow_mount", "--allow-mount", check_allowed_mount},
        {"allow_secret", "--allow-secret", check_name},
        {"allow_host_port", "--allow-host-port", check_allowed_port},
        {"allow_placement", "--allow-on", check_allowed_placement},
    };
    size_t index;
    json_t *item;
    FOR_EACH(list, lists)
        json_array_foreach(json_object_get(server.options, list->option), index, item)
            if (list->check(json_string_value(item), err) < 0)
                return error_prefix(err, "%s %s", list->flag, json_string_value(item));
    return 0;
}

int allowances_load(struct error *err)
{
    if (check_allowed_values(err) < 0)
        return -1;
    mountable = json_object();
    size_t index;
    json_t *item;
    json_array_foreach(json_object_get(server.options, "allow_mount"), index, item) {
        AUTO_FREE char *text = json_to_bytes(item);
        bool writable = strip_mode(text);
        AUTO_FREE char *real = realpath(text, NULL);
        if (!real)
            return fail_errno(err, "--allow-mount: cannot find %s", text);
        json_object_set_new_nocheck(mountable, real,
                                    json_boolean(writable || json_get_bool(mountable, real)));
    }
    return check_none_below(json_object_get(server.options, "allow_mount"), err)
               ?: check_none_below(json_object_get(server.defaults, "mount"), err);
}

/* The folder itself and nothing below it, where a workload could swap a link in after our check. */
bool allows_folder(const char *source, bool writable)
{
    const json_t *allowed = json_object_get(mountable, source);
    return allowed && (json_is_true(allowed) || !writable);
}

static bool is_listed(const char *option, const char *value)
{
    AUTO_JSON json_t *item = json_bytes(value);
    return json_array_has(json_object_get(server.options, option), item);
}

/* By its real path alone: the start resolves it again, and a link on the way could have changed by then. */
bool allows_mount(const char *value)
{
    AUTO_FREE char *source = xstrdup(value);
    bool writable = strip_mode(source);
    for (size_t end = strlen(source); end > 1 && source[end - 1] == '/';)
        source[--end] = '\0';
    return allows_folder(source, writable);
}

bool allows_secret(const char *id)
{
    return is_listed("allow_secret", id);
}

bool allows_host_port(const char *port)
{
    return is_listed("allow_host_port", port);
}

bool allows_placement(const char *placement)
{
    return streq(placement, json_get_string(server.defaults, "placement", "local")) ||
           is_listed("allow_placement", placement);
}

bool allows_private(const char *value)
{
    return json_get_bool(server.options, "allow_private");
}

bool allows_rule(const char *rule)
{
    return allows_private(rule) || recipe_check_trust("allow", rule, &(struct error){0}) == 0;
}
