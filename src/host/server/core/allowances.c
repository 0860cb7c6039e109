/* What the operator's --allow- options let callers have. */
#include "host/server/core/policy.h"

#include "host/server/core/server.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "model/operations/trust.h"
#include "model/options/config.h"
#include "model/placement.h"

static json_t *mountable; /* {source: writable}, without links */

static bool strip_mode(char *text)
{
    char *mode = strrchr(text, ':');
    bool writable = mode && strcasecmp(mode, ":rw") == 0;
    text[strcspn(text, ":")] = '\0';
    return writable;
}

/* A workload that can write above an allowed folder could put a link in its place. */
static int check_none_below(const char *const *mounts, struct error *err)
{
    for (; mounts && *mounts; mounts++) {
        AUTO_FREE char *text = xstrdup(*mounts);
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
    return placement_kind_find(text, err) ? 0 : -1;
}

/* A value that no caller could give would allow nothing. */
static const struct {
    enum form form;
    const char *flag;
    const char *const *const *values;
    int (*check)(const char *text, struct error *err);
} lists[] = {
    {FORM_MOUNT, "--allow-mount", &server.args.allow_mount, check_allowed_mount},
    {FORM_SECRET, "--allow-secret", &server.args.allow_secret, check_name},
    {FORM_HOST_PORT, "--allow-host-port", &server.args.allow_host_port, check_allowed_port},
    {FORM_PLACEMENT, "--allow-on", &server.args.allow_placement, check_allowed_placement},
};

/* The folder itself and nothing below it, where a workload could swap a link in after our check. */
static bool allows_folder(const char *source, bool writable)
{
    const json_t *allowed = json_object_get(mountable, source);
    return allowed && (json_is_true(allowed) || !writable);
}

int allowances_load(struct error *err)
{
    FOR_EACH(list, lists)
        FOR_EACH_STRING(value, *list->values)
            if (list->check(*value, err) < 0)
                return error_prefix(err, "%s %s", list->flag, *value);
    mountable = json_object();
    FOR_EACH_STRING(value, server.args.allow_mount) {
        AUTO_FREE char *text = xstrdup(*value);
        bool writable = strip_mode(text);
        AUTO_FREE char *real = realpath(text, NULL);
        if (!real)
            return fail_errno(err, "--allow-mount: cannot find %s", text);
        json_object_set_new_nocheck(mountable, real, json_boolean(writable || allows_folder(real, true)));
    }
    RECORD_FROM(args_sandbox_options, defaults, server.defaults);
    return check_none_below(server.args.allow_mount, err) ?: check_none_below(defaults.mount, err);
}

/* By its real path alone: the start resolves it again, and a link on the way could have changed by then. */
static bool allows_mount(char *text)
{
    bool writable = strip_mode(text);
    for (size_t end = strlen(text); end > 1 && text[end - 1] == '/';)
        text[--end] = '\0';
    return allows_folder(text, writable);
}

static bool is_listed(enum form form, const json_t *value)
{
    RECORD_FROM(mount_config, stored, value);
    AUTO_FREE char *text = json_to_bytes(value) ?: json_dumps(value, JSON_ENCODE_ANY);
    if (form == FORM_MOUNT)
        return json_is_string(value) ? allows_mount(text) : allows_folder(stored.source, stored.writable);
    FOR_EACH(list, lists)
        if (list->form == form && strv_has(*list->values, text))
            return true;
    return form == FORM_PLACEMENT && streq(text, json_get_string(server.defaults, "placement", "local"));
}

bool allowances_admit(const struct param *param, const json_t *value)
{
    switch (param->trust) {
    case TRUST_CALLERS:
    case TRUST_ANYONE:
        return true;
    case TRUST_LISTED:
        return is_listed(param->form, value);
    case TRUST_ADDRESSES:
        return server.args.allow_private ||
               (param->form == FORM_RULE && is_public_rule(json_string_value(value)));
    default:
        return false;
    }
}
