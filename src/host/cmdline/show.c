#include "host/cmdline/show.h"

#include "host/cmdline/output.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    LABEL_WIDTH = 13
};

static void print_state(const char *state, int width)
{
    bool good = streq(state, "running") || streq(state, "ready");
    bool resting = streq(state, "stopped") || streq(state, "starting") || streq(state, "paused");
    output_colour(good ? COLOUR_GREEN : resting ? COLOUR_DIM : COLOUR_RED);
    output_text("%-*s", width, state);
    output_colour(COLOUR_NONE);
}

static void print_row(const char *label, const char *text)
{
    if (text && *text)
        output_text("%-*s%s\n", LABEL_WIDTH, label, text);
}

static void print_isolation(json_t *isolation)
{
    const char *ids = json_get_string(isolation, "ids", NULL);
    if (ids && streq(ids, "adopted"))
        output_text("%-*sthe place's own; commands and the IDE run as %s, other services as %s\n",
                    LABEL_WIDTH, "isolation", json_get_string(isolation, "user", "?"),
                    json_get_string(isolation, "service_user", "?"));
    else if (ids)
        output_text("%-*snamespaces%s, %s%s\n", LABEL_WIDTH, "isolation",
                    json_is_false(json_object_get(isolation, "seccomp")) ? "" : ", seccomp",
                    streq(ids, "single") ? "one user id" : "a range of user ids",
                    json_get_bool(isolation, "nested") ? ", nesting allowed" : "");
    size_t index;
    json_t *note;
    json_array_foreach(json_object_get(isolation, "notes"), index, note)
        print_row("", json_string_value(note));
}

static void print_resources(const json_t *usage, const json_t *limits)
{
    static const struct {
        const char *label, *used, *limit, *used_format, *limit_format;
        double used_unit, limit_unit;
    } rows[] = {
        {"memory", "memory", "memory", "%.0f MiB", "at most %.0f MiB", 1 << 20, 1 << 20},
        {"cpu", "cpu_ms", "cpus", "%.1f s", "at most %g CPU", 1000, 1},
        {"processes", "pids", "pids", "%.0f", "at most %.0f", 1, 1},
    };
    FOR_EACH(row, rows) {
        const json_t *used = json_object_get(usage, row->used), *limit = json_object_get(limits, row->limit);
        AUTO_BUF struct buf text = {0};
        if (used)
            buf_printf(&text, row->used_format, json_number_value(used) / row->used_unit);
        if (used && limit)
            buf_append_text(&text, ", ");
        if (limit)
            buf_printf(&text, row->limit_format, json_number_value(limit) / row->limit_unit);
        print_row(row->label, text.data);
    }
}

static void print_caps(const json_t *caps)
{
    static const struct {
        const char *key, *before, *after;
        int64_t unit;
    } parts[] = {
        {"processes", "", " processes", 1},
        {"memory_folders", "", " MiB in memory folders", 1 << 20},
        {"system_v_memory", "", " MiB of System V memory", 1 << 20},
        {"oom_score_adj", "OOM score +", "", 1},
        {"nice", "commands at nice +", "", 1},
    };
    AUTO_BUF struct buf text = {0};
    FOR_EACH(part, parts)
        if (json_object_get(caps, part->key))
            buf_printf(&text, "%s%s%lld%s", text.length ? ", " : "", part->before,
                       (long long)(json_get_integer(caps, part->key, 0) / part->unit), part->after);
    print_row("caps", text.data);
}

static void print_service(const char *name, json_t *service)
{
    output_text("%-*s", LABEL_WIDTH, name);
    print_state(json_get_string(service, "status", ""), 0);
    putchar('\n');
    const char *key;
    json_t *value;
    json_object_foreach(service, key, value)
        if (json_is_string(value) && !streq(key, "status"))
            output_text("  %-*s %s\n", LABEL_WIDTH - 3, key, json_string_value(value));
}

int show_status(json_t *status)
{
    if (output_is_json())
        return output_json(status);
    print_row("name", json_get_string(status, "name", NULL));
    output_text("%-*s", LABEL_WIDTH, "state");
    print_state(json_get_string(status, "state", ""), 0);
    putchar('\n');
    if (json_get_bool(status, "kept"))
        print_row("kept", "for what was left in it, until `hutch prune`; `hutch start` makes it yours");
    if (json_get_integer(status, "lease_ends_ms", 0) > 0)
        print_row("lease ends", output_format_time(json_get_integer(status, "lease_ends_ms", 0) / 1000).text);
    print_row("paused by", json_get_string(status, "paused_by", NULL));
    static const char *const plain[] = {"detail", "template", "placement", "control"};
    FOR_EACH(key, plain)
        print_row(*key, json_get_string(status, *key, NULL));
    print_row("network", json_get_string(json_object_get(status, "network"), "mode", NULL));
    print_resources(json_object_get(status, "usage"), json_object_get(status, "limits"));
    print_caps(json_object_get(json_object_get(status, "isolation"), "caps"));
    print_isolation(json_object_get(status, "isolation"));
    size_t index;
    json_t *item;
    json_array_foreach(json_object_get(status, "mounts"), index, item)
        output_text("%-*s%s at %s (%s)\n", LABEL_WIDTH, "mount", json_get_string(item, "source", ""),
                    json_get_string(item, "target", ""),
                    json_get_bool(item, "writable") ? "read-write" : "read-only");
    json_array_foreach(json_object_get(status, "kits"), index, item) {
        output_text("%-*s", LABEL_WIDTH, "kit");
        show_kit(item);
    }
    if (json_object_get(status, "setup"))
        print_service("setup", json_object_get(status, "setup"));
    if (json_object_get(status, "gateway_port"))
        output_text("%-*s127.0.0.1:%d\n", LABEL_WIDTH, "gateway",
                    (int)json_get_integer(status, "gateway_port", 0));
    print_row("artifacts", json_get_string(status, "artifacts_dir", NULL));
    const char *name;
    json_object_foreach(json_object_get(status, "services"), name, item)
        print_service(name, item);
    return 0;
}

int show_list(json_t *list)
{
    if (output_is_json())
        return output_json(list);
    size_t index;
    json_t *status;
    int width = 4;
    json_array_foreach(list, index, status)
        width = MAX(width, (int)strlen(json_get_string(status, "name", "")));
    output_colour(COLOUR_BOLD);
    output_text("%-*s  %-15s%-10s%s\n", width, "NAME", "STATE", "TEMPLATE", "SERVICES");
    output_colour(COLOUR_NONE);
    json_array_foreach(list, index, status) {
        output_text("%-*s  ", width, json_get_string(status, "name", ""));
        const char *state = json_get_string(status, "state", "");
        print_state(state, 0);
        output_text("%-*s", MAX(15 - (int)strlen(state), 0), json_get_bool(status, "kept") ? ", kept " : "");
        const char *template = json_get_string(status, "template", "");
        output_text("%-9s", *template ? template : "-");
        const char *name, *separator = " ";
        json_t *service;
        json_object_foreach(json_object_get(status, "services"), name, service) {
            output_text("%s%s (%s)", separator, name, json_get_string(service, "status", ""));
            separator = ", ";
        }
        putchar('\n');
    }
    return 0;
}
