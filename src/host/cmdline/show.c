#include "host/cmdline/show.h"

#include "host/cmdline/output.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    LABEL_WIDTH = 13,
    MIB = 1 << 20
};

static void print_state(const char *state)
{
    bool good = streq(state, "running") || streq(state, "ready");
    bool resting = streq(state, "stopped") || streq(state, "starting") || streq(state, "paused");
    output_colour(good ? COLOUR_GREEN : resting ? COLOUR_DIM : COLOUR_RED);
    output_text("%s", state);
    output_colour(COLOUR_NONE);
}

static void print_labelled_state(const char *label, const char *state)
{
    output_text("%-*s", LABEL_WIDTH, label);
    print_state(state);
    putchar('\n');
}

static void print_row(const char *label, const char *text)
{
    if (text && *text)
        output_text("%-*s%s\n", LABEL_WIDTH, label, text);
}

static void print_isolation(const struct isolation_status *isolation)
{
    if (isolation->ids && streq(isolation->ids, "adopted"))
        output_text("%-*sthe place's own; commands and the IDE run as %s, other services as %s\n",
                    LABEL_WIDTH, "isolation", isolation->user ?: "?", isolation->service_user ?: "?");
    else if (isolation->ids)
        output_text("%-*snamespaces%s, %s%s\n", LABEL_WIDTH, "isolation",
                    isolation->seccomp ? ", seccomp" : "",
                    streq(isolation->ids, "single") ? "one user id" : "a range of user ids",
                    isolation->nested ? ", nesting allowed" : "");
    for (const char *const *note = isolation->notes; note && *note; note++)
        print_row("", *note);
}

/* Adds to a list in words. */
static void add_part(struct buf *text, bool is_known, const char *format, double value)
{
    if (is_known && text->length)
        buf_append_text(text, ", ");
    if (is_known)
        buf_printf(text, format, value);
}

static void print_resources(const struct guest_usage *usage, const struct limits_config *limits)
{
    const struct guest_usage used = usage ? *usage : (struct guest_usage){0};
    const struct {
        const char *label, *used_format, *limit_format;
        double used, limit;
    } rows[] = {
        {"memory", "%.0f MiB", "at most %.0f MiB", (double)used.memory / MIB, (double)limits->memory / MIB},
        {"cpu", "%.1f s", "at most %g CPU", (double)used.cpu_ms / 1000, limits->cpus},
        {"processes", "%.0f", "at most %.0f", (double)used.pids, (double)limits->pids},
    };
    FOR_EACH(row, rows) {
        AUTO_BUF struct buf text = {0};
        add_part(&text, usage, row->used_format, row->used);
        add_part(&text, row->limit > 0, row->limit_format, row->limit);
        print_row(row->label, text.data);
    }
}

static void print_caps(const struct guest_caps *caps)
{
    const struct {
        const char *format;
        int64_t value, unit;
    } parts[] = {
        {"%.0f processes", caps->processes, 1},
        {"%.0f MiB in memory folders", caps->memory_folders, MIB},
        {"%.0f MiB of System V memory", caps->system_v_memory, MIB},
        {"OOM score +%.0f", caps->oom_score_adj, 1},
        {"commands at nice +%.0f", caps->nice, 1},
    };
    AUTO_BUF struct buf text = {0};
    FOR_EACH(part, parts) {
        int64_t whole = part->value / part->unit;
        add_part(&text, part->value, part->format, (double)whole);
    }
    print_row("caps", text.data);
}

/* To be freed; or NULL if there are none. */
static char *join_rules(const char *const *rules)
{
    struct buf text = {0};
    for (; rules && *rules; rules++)
        buf_printf(&text, "%s%s", text.length ? ", " : "", *rules);
    return text.length ? buf_take(&text) : NULL;
}

/* The rules are stored in their canonical form, which is safe to print. */
void show_kit_rules(const struct config *config)
{
    FOR_EACH_ITEM(kit, config->kits) {
        AUTO_FREE char *allow = join_rules(kit->allow), *deny = join_rules(kit->deny);
        if (allow)
            fprintf(stderr, "kit %s adds network rules: allow %s\n", kit->name, allow);
        if (deny)
            fprintf(stderr, "kit %s adds network rules: deny %s\n", kit->name, deny);
    }
}

static void print_kit(struct kit_config *kit)
{
    output_text("%-*s%s%s%s\n", LABEL_WIDTH, "kit", kit->name, kit->version ? " " : "", kit->version ?: "");
    AUTO_FREE char *allow = join_rules(kit->allow), *deny = join_rules(kit->deny);
    print_row("  allow", allow);
    print_row("  deny", deny);
    FOR_EACH_ITEM(credential, kit->credentials)
        output_text("  %-10s %s, as %s if it is granted\n", "secret", credential->secret, credential->env);
    FOR_EACH_ITEM(port, kit->ports)
        output_text("  port %-5d %s\n", (int)port->port, port->url ?: "");
}

static void print_service(const char *name, json_t *entry)
{
    RECORD_FROM(service_status, service, entry);
    print_labelled_state(name, service.status);
    const char *key;
    json_t *value;
    json_object_foreach(entry, key, value)
        if (json_is_string(value) && !streq(key, "status"))
            output_text("  %-*s %s\n", LABEL_WIDTH - 3, key, json_string_value(value));
}

int show_status(json_t *json)
{
    if (output_is_json())
        return output_json(json);
    RECORD_FROM(sandbox_status, status, json);
    print_row("name", status.name);
    print_labelled_state("state", status.state);
    if (status.kept)
        print_row("kept", "for what was left in it, until `hutch prune`; `hutch start` makes it yours");
    print_row("lease ends", output_format_time(status.lease_ends_ms / 1000).text);
    print_row("paused by", status.paused_by);
    print_row("detail", status.detail);
    print_row("template", status.template);
    print_row("placement", status.placement);
    print_row("control", status.control);
    print_row("network", status.network ? status.network->mode : NULL);
    print_resources(status.usage, &status.limits);
    if (status.isolation.caps)
        print_caps(status.isolation.caps);
    print_isolation(&status.isolation);
    FOR_EACH_ITEM(mount, status.mounts)
        output_text("%-*s%s at %s (%s)\n", LABEL_WIDTH, "mount", mount->source, mount->target,
                    mount->writable ? "read-write" : "read-only");
    FOR_EACH_ITEM(kit, status.kits)
        print_kit(kit);
    AUTO_JSON json_t *setup = status.setup ? record_write(&service_status_record, status.setup) : NULL;
    if (setup)
        print_service("setup", setup);
    if (status.gateway_port)
        output_text("%-*s127.0.0.1:%d\n", LABEL_WIDTH, "gateway", (int)status.gateway_port);
    print_row("artifacts", status.artifacts_dir);
    const char *name;
    json_t *entry;
    json_object_foreach(status.services, name, entry)
        print_service(name, entry);
    return 0;
}

static void print_list_row(const struct sandbox_status *status, int width)
{
    output_text("%-*s  ", width, status->name);
    print_state(status->state);
    output_text("%-*s", MAX(15 - (int)strlen(status->state), 0), status->kept ? ", kept " : "");
    output_text("%-9s", *status->template ? status->template : "-");
    const char *name, *separator = " ";
    json_t *entry;
    json_object_foreach(status->services, name, entry) {
        RECORD_FROM(service_status, service, entry);
        output_text("%s%s (%s)", separator, name, service.status);
        separator = ", ";
    }
    putchar('\n');
}

int show_list(json_t *list)
{
    if (output_is_json())
        return output_json(list);
    int width = 4;
    for (size_t i = 0; i < json_array_size(list); i++) {
        RECORD_FROM(sandbox_status, status, json_array_get(list, i));
        width = MAX(width, (int)strlen(status.name));
    }
    output_colour(COLOUR_BOLD);
    output_text("%-*s  %-15s%-10s%s\n", width, "NAME", "STATE", "TEMPLATE", "SERVICES");
    output_colour(COLOUR_NONE);
    for (size_t i = 0; i < json_array_size(list); i++) {
        RECORD_FROM(sandbox_status, status, json_array_get(list, i));
        print_list_row(&status, width);
    }
    return 0;
}
