#include "confined/keeper/core/greeting.h"

#include "host/placement/transport.h"
#include "lib/filetree/tree.h"

#include <stdio.h>
#include <string.h>

enum {
    TEXT_MAX = 1024,
    TEXTS_MAX = 12,
};

/* Cut short, it could end within a character, and no request could be made of it. */
static void note_text(char *out, size_t size, const json_t *hello, const char *key, const char *otherwise)
{
    const char *text = json_get_string(hello, key, otherwise);
    snprintf(out, size, "%s", strlen(text) < size ? text : otherwise);
}

void greeting_note_places(struct guest_link *guest, const json_t *hello)
{
    note_text(guest->machine, sizeof(guest->machine), hello, "machine", "");
    note_text(guest->workspace, sizeof(guest->workspace), hello, "workspace", tree_places.workspace);
    note_text(guest->service_home, sizeof(guest->service_home), hello, "service_home", tree_places.home);
}

/* These give NULL for a value of another type. */
static json_t *take_flag(const json_t *claimed)
{
    return json_is_boolean(claimed) ? json_boolean(json_is_true(claimed)) : NULL;
}

static json_t *take_text(const json_t *claimed)
{
    const char *text = json_string_value(claimed);
    return text ? json_textn(text, strnlen(text, TEXT_MAX)) : NULL;
}

static json_t *take_texts(const json_t *claimed)
{
    json_t *texts = json_is_array(claimed) ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(claimed) && i < TEXTS_MAX; i++)
        json_array_append_new(texts, take_text(json_array_get(claimed, i)));
    return texts;
}

static json_t *take_caps(const json_t *claimed)
{
    static const char *const keys[] = {"processes", "memory_folders", "system_v_memory", "oom_score_adj",
                                       "nice"};
    json_t *caps = json_is_object(claimed) ? json_object() : NULL;
    FOR_EACH(key, keys)
        if (json_get_integer(claimed, *key, 0) > 0)
            json_object_set_new(caps, *key, json_integer(json_get_integer(claimed, *key, 0)));
    return caps;
}

/* `ls` joins the status of all sandboxes, so one that was huge or deeply nested would spoil it for all. */
static json_t *take_claims(const json_t *claimed)
{
    static const struct {
        const char *key;
        json_t *(*take)(const json_t *claimed);
    } members[] = {
        {"ids", take_text},          {"namespaces", take_texts}, {"seccomp", take_flag},
        {"nested", take_flag},       {"direct", take_flag},      {"user", take_text},
        {"service_user", take_text}, {"notes", take_texts},      {"caps", take_caps},
    };
    json_t *isolation = json_object();
    FOR_EACH(member, members)
        json_object_set_new(isolation, member->key, member->take(json_object_get(claimed, member->key)));
    return isolation;
}

/* Where the workload can replace the guest, that must not be able to claim more than we know to hold. */
static void reduce_to_adopted(const struct placement *placement, json_t *isolation)
{
    json_object_del(isolation, "caps");
    json_t *notes = json_array();
    json_array_extend(notes, json_object_get(isolation, "notes"));
    if (!(placement->provides & PROVIDES_POLICY))
        json_array_append_new(
            notes, json_string("The place keeps its own network: programs can bypass the proxy, and "
                               "whatever shares its loopback can use the proxy, secrets and browser."));
    json_object_update_new(isolation, json_pack("{s:s, s:[], s:b, s:o}", "ids", "adopted", "namespaces",
                                                "seccomp", false, "notes", notes));
}

json_t *greeting_isolation(const struct guest_link *guest, const json_t *hello)
{
    const struct transport *transport = guest->placement->transport;
    json_t *isolation = take_claims(json_object_get(hello, "isolation"));
    if (transport && !transport->isolates)
        reduce_to_adopted(guest->placement, isolation);
    if (transport && transport->describe)
        transport->describe(&guest->site, isolation);
    return isolation;
}
