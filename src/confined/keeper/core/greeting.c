#include "confined/keeper/core/greeting.h"

#include "lib/filetree/tree.h"
#include "model/placement.h"

#include <stdio.h>
#include <string.h>

enum {
    TEXT_MAX = 1024,
    TEXTS_MAX = 12,
};

/* Cut short, it could end within a character, and no request could be made of it. */
static void note_text(char *out, size_t size, const char *text, const char *otherwise)
{
    snprintf(out, size, "%s", text && strlen(text) < size ? text : otherwise);
}

void greeting_note_places(struct guest_link *guest, const struct guest_greeting *hello)
{
    note_text(guest->machine, sizeof(guest->machine), hello->machine, "");
    note_text(guest->workspace, sizeof(guest->workspace), hello->workspace, tree_places.workspace);
    note_text(guest->service_home, sizeof(guest->service_home), hello->service_home, tree_places.home);
}

static const char *shorten(struct guest_isolation *owner, const char *text)
{
    AUTO_JSON json_t *start = text ? json_textn(text, strnlen(text, TEXT_MAX)) : NULL;
    return record_copy_text(owner, json_string_value(start));
}

/* `last` may be NULL. */
static const char *const *shorten_all(struct guest_isolation *owner, const char *const *texts,
                                      const char *last)
{
    const char **few = record_allocate(owner, (TEXTS_MAX + 2) * sizeof(*few));
    size_t count = 0;
    for (; texts && texts[count] && count < TEXTS_MAX; count++)
        few[count] = shorten(owner, texts[count]);
    few[count] = last;
    return few;
}

/* `ls` joins the status of all sandboxes, so one that was huge or deeply nested would spoil it for all. */
json_t *greeting_isolation(const struct guest_link *guest, const struct guest_greeting *hello)
{
    RECORD_FROM(guest_isolation, claim, hello->isolation);
    const char *warning = NULL;
    /* Where the workload can replace the guest, that must not be able to claim more than we know to hold. */
    if (is_adopted(&guest->site)) {
        claim.ids = "adopted";
        claim.namespaces = NULL;
        claim.seccomp = false;
        claim.caps = NULL;
        if (!site_provides(&guest->site, PROVIDES_POLICY))
            warning = "The place keeps its own network: programs can bypass the proxy, and whatever shares "
                      "its loopback can use the proxy, secrets and browser.";
    }
    claim.ids = shorten(&claim, claim.ids);
    claim.user = shorten(&claim, claim.user);
    claim.service_user = shorten(&claim, claim.service_user);
    claim.namespaces = shorten_all(&claim, claim.namespaces, NULL);
    claim.notes = shorten_all(&claim, claim.notes, warning);
    return record_write(&guest_isolation_record, &claim);
}
