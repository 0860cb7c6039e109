/* One repository of a registry, spoken to as the OCI distribution API says, and logging in to it. */
#pragma once

#include "host/image/logins.h"
#include "host/image/transfer.h"

/* Zero-initialise it. */
struct registry {
    struct client client; /* first, so that its callback finds the rest */
    const struct reference *image;
    bool plain_http;
    bool login_sought, login_broken;
    bool has_token;    /* the token service took our login, or did without one */
    bool token_failed; /* it did not */
    bool has_manifest;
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
enum registry_failure {
    REGISTRY_LACKS_IT,
    REGISTRY_HIDES_IT, /* it refuses its own token, which is how many say that there is no such repository */
    REGISTRY_REFUSES_US,
    REGISTRY_FAILED
};

/* What an error from this registry, or from what it sent, says about the image. */
enum registry_failure registry_failure_of(const struct registry *registry, const struct error *err);
/* Of one of its "blobs" or "manifests". To be freed. */
char *registry_url(const struct registry *registry, const char *kind, const char *version);
/* transfers_run(), with a hint if the login is at fault. */
int registry_run(struct registry *registry, struct transfer *transfers, size_t count, struct error *err);
