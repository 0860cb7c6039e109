#pragma once

#include "model/options/config.h"

#define ARTIFACTS_MARK "+" /* which no name has */

/* One sandbox: its folder and its configuration. */
struct site {
    const char *name;
    const char *state_root; /* all of Hutch's state on the host, as an absolute path */
    int dir_fd;             /* this sandbox's folder there, in which a placement may keep a subfolder */
    json_t *stored;         /* sandbox.json as it is, with what this version does not know; read `settings` */
    /* The defaults until it is loaded. The pointer lasts, but what it leads to is freed at each change. */
    struct config *settings;
    bool is_loaded; /* a placement must kill and remove also one whose configuration cannot be read */
};

#define AUTO_SITE __attribute__((cleanup(site_finish)))
#define SITE_INIT    \
    {                \
        .dir_fd = -1 \
    }

/* Gives it the configuration in `stored`, which is borrowed, or the defaults for NULL. `err` may be NULL. */
int site_configure(struct site *site, json_t *stored, struct error *err);
/* Reads sandbox.json, or reads it again. ERR_NOT_FOUND: an interrupted start or removal left the folder. */
int site_load(struct site *site, struct error *err);
/* Closes the folder, and frees the configuration. */
void site_finish(struct site *site);
int fail_no_such_sandbox(const char *name, struct error *err);

/*
 * Changes the stored configuration, also on a full disk, and then `site`. What did not change stays as it
 * was stored. It refuses a member whose row lacks OPTION_CHANGES. Only a sandbox's monitor may call it, or
 * while there is none, whoever holds the folder's lock.
 *
 *   struct config changed = *site->settings;
 *   changed.kept = true;
 *   site_change(site, &changed, err);
 */
int site_change(const struct site *site, const struct config *changed, struct error *err);
/* The same, in memory only. */
void site_amend(const struct site *site, const struct config *changed);

/* artifacts/NAME, or NAME+2 and so on where an earlier sandbox of that name has left some. To be freed. */
char *store_artifacts_dir(const struct site *site);
