#include "confined/tools/browser/refs.h"

#include "lib/base/text.h"

#include <stdio.h>

static const char letters[] = "abcdefghijklmnopqrstuvwxyz";

enum {
    BASE = sizeof(letters) - 1,
    FIRST_TAG = BASE * BASE * BASE, /* the lowest of four letters */
};

struct refs {
    uint64_t next_tag;
    struct document *documents; /* the one that was read last is last */
    size_t count;
};

struct refs *refs_create(uint32_t seed)
{
    struct refs *refs = NEW(struct refs);
    refs->next_tag = FIRST_TAG + seed % (FIRST_TAG * (BASE - 1));
    return refs;
}

void refs_destroy(struct refs *refs)
{
    if (!refs)
        return;
    free(refs->documents);
    free(refs);
}

json_t *refs_new_tag(struct refs *refs)
{
    char tag[TAG_SIZE];
    size_t length = 0;
    for (uint64_t rest = refs->next_tag++; rest > 0; rest /= BASE)
        tag[length++] = letters[rest % BASE];
    return json_stringn(tag, length);
}

const struct document *refs_document(const struct refs *refs, const char *tag)
{
    for (size_t i = refs->count; i-- > 0;)
        if (streq(refs->documents[i].tag, tag))
            return &refs->documents[i];
    return NULL;
}

void refs_remember(struct refs *refs, const struct document *document)
{
    const struct document *old = refs_document(refs, document->tag);
    if (old || refs->count == REFS_DOCUMENTS_MAX) {
        size_t at = old ? (size_t)(old - refs->documents) : 0;
        memmove(&refs->documents[at], &refs->documents[at + 1], (--refs->count - at) * sizeof(*document));
    } else {
        refs->documents = xrealloc(refs->documents, (refs->count + 1) * sizeof(*document));
    }
    refs->documents[refs->count++] = *document;
}

bool ref_parse(const char *ref, char tag[TAG_SIZE], int64_t *number)
{
    ref += strspn(ref, " [");
    ref = after_prefix(ref, "ref=") ?: ref;
    size_t length = strspn(ref, letters);
    size_t digits = strspn(ref + length, "0123456789");
    const char *rest = ref + length + digits;
    if (length == 0 || length >= TAG_SIZE || digits == 0 || digits > 9 || rest[strspn(rest, "] ")])
        return false;
    snprintf(tag, TAG_SIZE, "%.*s", (int)length, ref);
    *number = strtol(ref + length, NULL, 10);
    return true;
}
