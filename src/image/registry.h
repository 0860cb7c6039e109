/* One repository of a registry, spoken to as the OCI distribution API says, and logging in to it. */
#pragma once

#include "image/logins.h"
#include "image/transfer.h"

/* Zero-initialise it. */
struct registry {
    struct client client; /* first, so that its callback finds the rest */
    const struct reference *image;
    bool plain_http;
    bool login_sought, login_broken;
    struct login login;
    struct error login_problem;
};

/* `image` must outlive it. */
void registry_init(struct registry *registry, const struct reference *image);
void registry_finish(struct registry *registry);
#define AUTO_REGISTRY __attribute__((cleanup(registry_finish)))

/*
 * Appends the manifest or index of a tag or digest to `out`, unverified. `digest` gets what the registry says
 * of it, or is left empty. Call this first: it finds out whether a registry on loopback has TLS.
 */
int registry_get_manifest(struct registry *registry, const char *version, struct buf *out,
                          char digest[DIGEST_SIZE], struct error *err);
/* To be freed. */
char *registry_blob_url(const struct registry *registry, const char *digest);
/* transfers_run(), with a hint if the login is at fault. */
int registry_run(struct registry *registry, struct transfer *transfers, size_t count, struct error *err);
