/*
 * Refs, such as "kqdx12": a tag that names a document, and the number of an element in it. The document
 * keeps its tag and numbers itself, so a ref dies with it. This table only says where to look.
 */
#pragma once

#include "lib/base/json.h"

enum {
    TAG_SIZE = 16,
    REFS_DOCUMENTS_MAX = 4096, /* past this, the one that was read longest ago is forgotten */
};

struct refs;

/* Tags count up from `seed`. A random one keeps them apart from those of an earlier browser or keeper. */
struct refs *refs_create(uint32_t seed);
/* Accepts NULL. */
void refs_destroy(struct refs *refs);

/* A JSON string that this table has never given before. */
json_t *refs_new_tag(struct refs *refs);
/* Keeps a reference to `document`, under its "tag". */
void refs_remember(struct refs *refs, json_t *document);
/* Borrowed, or NULL. */
json_t *refs_document(const struct refs *refs, const char *tag);

/* Also accepts a ref with the "[ref=" and "]" that surround it in an outline. */
bool ref_parse(const char *ref, char tag[TAG_SIZE], int64_t *number);
