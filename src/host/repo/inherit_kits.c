/* The kits of a replacement: those that the old sandbox has stored, and those that were named anew. */
#include "host/repo/inherit.h"
#include "host/sandbox/kits.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

static json_t *find_kit(const json_t *kits, const char *name)
{
    for (size_t i = 0; i < json_array_size(kits); i++) {
        RECORD_FROM(kit_config, kit, json_array_get(kits, i));
        if (streq(kit.name, name))
            return json_array_get(kits, i);
    }
    return NULL;
}

static int load_stored(const struct site *site, struct kit_plan *plan, struct error *err)
{
    AUTO_JSON json_t *file = NULL;
    if (json_read_file(site->dir_fd, KITS_FOLDER "/" KITS_STEPS, KITS_VERSION, &file, err) < 0 ||
        file_read(site->dir_fd, KITS_FOLDER "/" KITS_DATA, KITS_STORED_MAX, &plan->data, err) < 0)
        return -1;
    plan->steps = json_incref(json_object_get(file, "steps"));
    return 0;
}

/* A step's label begins with its kit's name. */
static bool belongs_to(const struct kit_step *step, const struct kit_config *kits, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *prefix = xasprintf("kit \"%s\": ", kits[i].name);
        if (after_prefix(step->label, prefix))
            return true;
    }
    return false;
}

static int add_steps(struct kit_plan *to, const struct kit_plan *from, const struct kit_config *kits,
                     size_t count, struct error *err)
{
    for (size_t i = 0; i < json_array_size(from->steps); i++) {
        RECORD_FROM(kit_step, step, json_array_get(from->steps, i));
        size_t offset = (size_t)step.offset, size = (size_t)step.size;
        if (!belongs_to(&step, kits, count))
            continue;
        if (offset > from->data.length || size > from->data.length - offset)
            return fail(err, ERR_INTERNAL, "the stored copy of the sandbox's kits is damaged");
        step.offset = (int64_t)to->data.length;
        json_array_append_new(to->steps, record_write(&kit_step_record, &step));
        if (size > 0)
            buf_append(&to->data, from->data.data + offset, size);
    }
    return 0;
}

/* Stored steps do not say their stage, so a mix of stored and new kits runs one kit after the other. */
static int gather_steps(struct kit_plan *all, const struct config *after, const struct kit_plan *stored,
                        const struct kit_plan *named, struct error *err)
{
    if (json_array_size(named->kits) == 0)
        return add_steps(all, stored, after->kits.items, after->kits.count, err);
    FOR_EACH_ITEM(kit, after->kits)
        if (add_steps(all, find_kit(named->kits, kit->name) ? named : stored, kit, 1, err) < 0)
            return -1;
    return 0;
}

static bool a_kit_allows(const struct config *config, const char *rule)
{
    FOR_EACH_ITEM(kit, config->kits)
        if (strv_has(kit->allow, rule))
            return true;
    return false;
}

/* A kit that goes takes its allow rules along. Its deny rules stay, as dropping them would open the network.
 */
static void drop_rules(const struct site *site, const struct config *before, const struct config *after,
                       const char *const *named)
{
    struct config changed = *site->settings;
    const char *const **lists[] = {&changed.network.allow, &changed.network.public_only};
    FOR_EACH(list, lists) {
        const char *const *rules = **list;
        const char **next =
            rules ? record_allocate(site->settings, (strv_length(rules) + 1) * sizeof(*next)) : NULL;
        **list = next;
        FOR_EACH_STRING(rule, rules)
            if (!a_kit_allows(before, *rule) || a_kit_allows(after, *rule) || strv_has(named, *rule))
                *next++ = *rule;
    }
    site_amend(site, &changed);
}

int inherit_kits(const struct site *old, const json_t *kept, const struct site *site,
                 const char *const *allowed, struct kit_plan *plan, struct error *err)
{
    AUTO_KIT_PLAN struct kit_plan all = {json_array(), json_array()};
    AUTO_KIT_PLAN struct kit_plan stored = {0};
    RECORD_FROM(config, staying, kept);
    FOR_EACH_ITEM(kit, staying.kits)
        json_array_append_new(all.kits, json_incref(find_kit(plan->kits, kit->name))
                                            ?: record_write(&kit_config_record, kit));
    for (size_t i = 0; i < json_array_size(plan->kits); i++)
        if (!json_array_has(all.kits, json_array_get(plan->kits, i)))
            json_array_append(all.kits, json_array_get(plan->kits, i));
    AUTO_JSON json_t *with_kits = json_pack("{s:O}", "kits", all.kits);
    RECORD_FROM(config, after, with_kits);
    drop_rules(site, old->settings, &after, allowed);
    if (json_array_size(all.kits) == json_array_size(plan->kits))
        return 0;
    if (load_stored(old, &stored, err) < 0 || gather_steps(&all, &after, &stored, plan, err) < 0)
        return -1;
    kit_plan_clear(plan);
    *plan = all;
    all = (struct kit_plan){0};
    return kits_adopt(site, plan, err);
}
