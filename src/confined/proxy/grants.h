/*
 * The secrets that one sandbox may use, as its keeper holds them, with what stands in for them inside:
 * the placeholders and the sandbox's CA. Both are made with its first secret, and last until it is removed.
 */
#pragma once

#include "confined/secrets/mask_set.h"
#include "host/secret_store/store.h"
#include "lib/http/head.h"
#include "lib/tls/module.h"
#include "model/network/destination.h"

struct grants;

/* Holds nothing until it is loaded. `shared` lists the ids given with --secret. All is borrowed. */
struct grants *grants_create(const char *root, const char *sandbox, int dir_fd, const json_t *shared);
/* Reads the user's extra CAs. After a failure, it has those that could be read. */
int grants_load_cas(struct grants *grants, struct error *err);
/* Reads the store again. A secret that cannot be read is left out; without a CA, all are. */
int grants_load(struct grants *grants, struct error *err);

/* Whether a secret is for `destination`, or one that this keeper has sent there was. */
bool grants_cover(const struct grants *grants, const struct destination *destination);
/* The same for any port of its host. */
bool grants_cover_host(const struct grants *grants, const struct destination *destination);
/* Every value that this keeper has held, as a host may still quote one. NULL until there is one. */
const struct mask_set *grants_masks(const struct grants *grants);
/* Puts in the secrets of `destination`, to which the request must be confined. */
void grants_apply(struct grants *grants, const struct destination *destination, struct http_head *request);
void grants_add_variables(const struct grants *grants, json_t *env);
/* Sets one more variable to a secret's placeholder, if the sandbox has that secret. */
void grants_add_alias(const struct grants *grants, const char *id, const char *variable, json_t *env);

/* As PEM, what programs inside should trust beyond the system's CAs: the host's extra ones, and our own. */
char *grants_certificates(const struct grants *grants);
/* For a destination that is covered. */
struct tls_context *grants_tls_context(struct grants *grants, struct error *err);
