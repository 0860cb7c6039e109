/* Starting, stopping, removing and listing sandboxes, from a client. These turn the loop while they wait. */
#pragma once

#include "host/sandbox/client.h"

#include <sys/types.h>

enum {
    STOP_GRACE_MS = 10000
};

struct kit_plan;

struct sandbox_wish {
    const char *name;     /* NULL makes one up */
    const char *prefix;   /* of a made-up name */
    json_t *options;      /* valid sandbox_options, among other members */
    const char *made_for; /* the service that asks, or NULL */
    bool throwaway;       /* remove it at sandbox_release(), or when this process dies */
    bool tied;            /* likewise, but only stop it then if anything was left in it */
    /* Optional: told of a new sandbox, without waiting for its kits' steps. */
    void (*announce_kits)(const struct config *config);
    json_t *fixed; /* optional: more members of the configuration, which an existing sandbox must have too */
    json_t *secrets; /* optional: ids of shared secrets for a new one, which need not be stored yet */
    bool existing;   /* resume it if need be, but do not create it */
    /* Optional: changes a new sandbox's configuration, kits and empty folder, just before they are stored. */
    int (*amend)(const struct site *site, struct kit_plan *kits, void *context, struct error *err);
    void *context;
};

struct sandbox {
    char *name;
    struct mux *keeper;
    bool created, throwaway;
    pid_t monitor; /* of a throwaway or tied sandbox, and the pipe whose closing ends it */
    int lease_fd;
};

/* To be freed. */
char *sandbox_make_up_name(const char *prefix);

/*
 * Creates or resumes the sandbox if need be, and connects to it. It does not wait for the sandbox to be
 * built: requests queue behind that, and fail with its reason. On failure there is nothing to release.
 */
int sandbox_acquire(struct sandbox *sandbox, const struct sandbox_wish *wish, struct error *err);

/* Gives the refusals of sandbox_acquire(), and changes nothing. `anew` is as if the name were free. */
int sandbox_check(const struct sandbox_wish *wish, bool anew, struct error *err);

struct sandbox_copy {
    const struct config *settings; /* the source's */
    /* Gives the new sandbox its files. It exists only once that has succeeded. */
    int (*fill)(const struct site *site, void *context, struct error *err);
    void *context;
    int64_t lease_ms; /* or 0, for a copy that lasts */
};

/* Fails with ERR_ALREADY_EXISTS if the name is taken. It takes no lock, so creating may still fail. */
int sandbox_check_absent(const char *name, struct error *err);
/* Like sandbox_acquire(), for a new sandbox that is like another, but for how long it lasts. */
int sandbox_create_copy(struct sandbox *sandbox, const char *name, const struct sandbox_copy *copy,
                        struct error *err);

/* Disconnects. A throwaway sandbox is gone when this returns, and a tied one gone or stopped. */
void sandbox_release(struct sandbox *sandbox);

/* Gives a locked local sandbox a new keeper if it runs without one, so that it can stop in order. */
void sandbox_revive(const struct site *site);
/* Keeps its files, also if it hangs. `ended` gets the texts of what had to be cut short. */
int sandbox_stop_within(const char *name, int64_t grace_ms, json_t **ended, struct error *err);
/* True if it was asked to stop, as opposed to failing. */
bool sandbox_was_stopped(const char *name);
int sandbox_stop(const char *name, struct error *err);
int sandbox_remove(const char *name, bool force, struct error *err);
/* That, for one that the caller has locked and loaded. */
int site_remove(const struct site *site, bool force, struct error *err);
int sandbox_remove_but_secrets(const char *name, struct error *err);
/* That, for a sandbox whose first start failed, unless another caller has left something in it. */
void sandbox_undo_creation(const char *name);

/* `renew`, whether the sandbox runs or not. */
int sandbox_renew(const char *name, json_t *arguments, json_t **result, struct error *err);
/* Ends its lease now, and returns once it is gone or kept. */
int sandbox_end_lease(const char *name, struct error *err);

int sandbox_status(const char *name, json_t **status, struct error *err);
/* The status of each. Hung ones add 1.5 s, however many. Clears away what killed commands left behind. */
int sandbox_list(json_t **list, struct error *err);
