/* The kits of a replacement: those that the old sandbox has stored, and those that were named anew. */
#include "host/repo/inherit.h"
#include "host/sandbox/kit_clash.h"
#include "host/sandbox/kits.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

static json_t *find_kit(const json_t *kits, const json_t *like)
{
    size_t index;
    json_t *kit;
    json_array_foreach(kits, index, kit)
        if (json_equal(json_object_get(kit, "name"), json_object_get(like, "name")))
            return kit;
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
static bool belongs_to(const json_t *step, const json_t *kits)
{
    size_t index;
    json_t *kit;
    json_array_foreach(kits, index, kit) {
        AUTO_FREE char *prefix = xasprintf("kit \"%s\": ", json_get_string(kit, "name", ""));
        if (after_prefix(json_get_string(step, "label", ""), prefix))
            return true;
    }
    return false;
}

static int add_steps(struct kit_plan *to, const struct kit_plan *from, const json_t *kits, struct error *err)
{
    size_t index;
    json_t *step;
    json_array_foreach(from->steps, index, step) {
        size_t offset = (size_t)json_get_integer(step, "offset", 0);
        size_t size = (size_t)json_get_integer(step, "size", 0);
        if (!belongs_to(step, kits))
            continue;
        if (offset > from->data.length || size > from->data.length - offset)
            return fail(err, ERR_INTERNAL, "the stored copy of the sandbox's kits is damaged");
        json_object_set_new(step, "offset", json_integer((json_int_t)to->data.length));
        json_array_append(to->steps, step);
        if (size > 0)
            buf_append(&to->data, from->data.data + offset, size);
    }
    return 0;
}

/* Stored steps do not say their stage, so a mix of stored and new kits runs one kit after the other. */
static int gather_steps(struct kit_plan *all, const struct kit_plan *stored, const struct kit_plan *named,
                        struct error *err)
{
    if (json_array_size(named->kits) == 0)
        return add_steps(all, stored, all->kits, err);
    size_t index;
    json_t *kit;
    json_array_foreach(all->kits, index, kit) {
        AUTO_JSON json_t *one = json_pack("[O]", kit);
        if (add_steps(all, find_kit(named->kits, kit) ? named : stored, one, err) < 0)
            return -1;
    }
    return 0;
}

static bool any_allows(const json_t *kits, const json_t *rule)
{
    for (size_t i = 0; i < json_array_size(kits); i++)
        if (json_array_has(json_object_get(json_array_get(kits, i), "allow"), rule))
            return true;
    return false;
}

/* A kit that goes takes its allow rules along. Its deny rules stay, as dropping them would open the network.
 */
static void drop_rules(json_t *network, const json_t *before, const json_t *after, const json_t *named)
{
    static const char *const lists[] = {"allow", "public_only"};
    FOR_EACH(list, lists) {
        json_t *rules = json_object_get(network, *list);
        for (size_t i = json_array_size(rules); i-- > 0;) {
            const json_t *rule = json_array_get(rules, i);
            if (any_allows(before, rule) && !any_allows(after, rule) && !json_array_has(named, rule))
                json_array_remove(rules, i);
        }
    }
}

int inherit_kits(const struct site *old, const json_t *kept, const struct site *site, const json_t *options,
                 struct kit_plan *plan, struct error *err)
{
    AUTO_KIT_PLAN struct kit_plan all = {json_array(), json_array()};
    AUTO_KIT_PLAN struct kit_plan stored = {0};
    size_t index;
    json_t *kit;
    json_array_foreach(json_object_get(kept, "kits"), index, kit)
        json_array_append(all.kits, find_kit(plan->kits, kit) ?: kit);
    json_array_foreach(plan->kits, index, kit)
        if (!find_kit(all.kits, kit))
            json_array_append(all.kits, kit);
    drop_rules(json_object_get(site->config, "network"), json_object_get(old->config, "kits"), all.kits,
               json_object_get(options, "allow"));
    if (json_array_size(all.kits) == json_array_size(plan->kits))
        return 0;
    if (load_stored(old, &stored, err) < 0 || gather_steps(&all, &stored, plan, err) < 0 ||
        kit_check_clashes(&all, json_object_get(site->config, "mounts"), err) < 0)
        return -1;
    kit_plan_clear(plan);
    *plan = all;
    all = (struct kit_plan){0};
    return json_object_set(site->config, "kits", plan->kits);
}
