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
    json_t *documents; /* jansson keeps the order of insertion */
};

struct refs *refs_create(uint32_t seed)
{
    struct refs *refs = NEW(struct refs);
    refs->next_tag = FIRST_TAG + seed % (FIRST_TAG * (BASE - 1));
    refs->documents = json_object();
    return refs;
}

void refs_destroy(struct refs *refs)
{
    if (!refs)
        return;
    json_decref(refs->documents);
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

void refs_remember(struct refs *refs, json_t *document)
{
    const char *tag = json_get_string(document, "tag", "");
    if (strlen(tag) >= TAG_SIZE)
        return;
    json_object_del(refs->documents, tag);
    if (json_object_size(refs->documents) == REFS_DOCUMENTS_MAX)
        json_object_del(refs->documents, json_object_iter_key(json_object_iter(refs->documents)));
    json_object_set(refs->documents, tag, document);
}

json_t *refs_document(const struct refs *refs, const char *tag)
{
    return json_object_get(refs->documents, tag);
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
