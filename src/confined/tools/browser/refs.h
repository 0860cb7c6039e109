/*
 * Refs, such as "kqdx12": a tag that names a document, and the number of an element in it. The document
 * keeps its tag and numbers itself, so a ref dies with it. This table only says where to look.
 */
#pragma once

#include "confined/tools/browser/cdp.h"

enum {
    TAG_SIZE = 16,
    REFS_DOCUMENTS_MAX = 4096, /* past this, the one that was read longest ago is forgotten */
};

/* A frame's document. In a tab's main frame `parent` is empty, and `tag` is until it has been read. */
struct document {
    char tab[CDP_ID_SIZE], session[CDP_ID_SIZE], frame[CDP_ID_SIZE];
    char tag[TAG_SIZE], parent[TAG_SIZE];
    int64_t owner; /* the number of its frame's element in the parent */
    int64_t depth; /* of that element in the outline */
};

struct refs;

/* Tags count up from `seed`. A random one keeps them apart from those of an earlier browser or keeper. */
struct refs *refs_create(uint32_t seed);
/* Accepts NULL. */
void refs_destroy(struct refs *refs);

/* A JSON string that this table has never given before. */
json_t *refs_new_tag(struct refs *refs);
/* Keeps a copy, under its tag. */
void refs_remember(struct refs *refs, const struct document *document);
/* Borrowed until the next is remembered, or NULL. */
const struct document *refs_document(const struct refs *refs, const char *tag);

/* Also accepts a ref with the "[ref=" and "]" that surround it in an outline. */
bool ref_parse(const char *ref, char tag[TAG_SIZE], int64_t *number);
