/* What a keeper knows of its sandbox's secrets: their hosts, variables and placeholders, and no value. */
#pragma once

#include "model/secret/grant.h"

struct grants {
    int proxy_fd; /* on which connections go to the secrets proxy */
    struct secrets_view view;
    json_t *sent_to; /* has "HOST" and "HOST:PORT" of wherever a value went; may be NULL */
};

/* Whether a secret is for `destination`, or one that was sent there in this keeper's time was. */
bool grants_cover(const struct grants *grants, const struct destination *destination);
/* The same for any port of its host. */
bool grants_cover_host(const struct grants *grants, const struct destination *destination);
void grants_note_sent(struct grants *grants, const struct destination *destination);

void grants_add_variables(const struct grants *grants, json_t *env);
/* Sets one more variable to a secret's placeholder, if the sandbox has that secret. */
void grants_add_alias(const struct grants *grants, const char *id, const char *variable, json_t *env);
/* An array of the ids that were set for this sandbox alone. */
json_t *grants_own_ids(const struct grants *grants);
