/*
 * Secrets on disk: secrets/ID.json for any sandbox that is started with --secret ID, and
 * secrets/sandboxes/NAME/ID.json for one sandbox. `root` is the state folder, `sandbox` is NULL for a shared
 * secret, and names are valid.
 */
#pragma once

#include "model/secret/definition.h"

/* In a sandbox's folder: its CA, with the key, and the random part of its placeholders. */
#define IDENTITY_FILE "identity.json"

/* Fills an empty record, or leaves it so. ERR_NOT_FOUND if there is none. No error quotes the file. */
int secret_load(const char *root, const char *sandbox, const char *id, struct secret *secret,
                struct error *err);
/* It is stored with the present time. */
int secret_save(const char *root, const char *sandbox, const char *id, const struct secret *secret,
                struct error *err);
int secret_remove(const char *root, const char *sandbox, const char *id, struct error *err);
int secrets_remove_all(const char *root, const char *sandbox, struct error *err);

/* Sorted arrays of the ids that are set, and of the sandboxes that may have some of their own. */
json_t *secret_ids(const char *root, const char *sandbox);
json_t *secret_owners(const char *root);
