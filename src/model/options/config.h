/* A sandbox's configuration, which is stored as sandbox.json. */
#pragma once

#include "model/kit/stored.h"
#include "model/network/network_config.h"

#define CONFIG_FILE "sandbox.json"
#define RUNTIME_FILE "runtime.json"

enum {
    CONFIG_VERSION = 1,
    RUNTIME_VERSION = 1,
    INSIDE_CDP_PORT = 3129, /* where programs inside find the browser */
    BUILT_IN_START_MS = 120000,
    APP_ANSWER_MS = 15000 /* beyond a command's own timeout */
};

// clang-format off
RECORD(mount_config, (BYTES, source, .required = true), (BYTES, target, .required = true), (BOOL, writable));

/* 0 is no limit. */
RECORD(limits_config,
    (INTEGER, memory, .omit_default = true), /* bytes */
    (NUMBER, cpus, .omit_default = true),
    (INTEGER, pids, .omit_default = true));

RECORD(image_config,
    (TEXT, id),
    (BOOL, host), /* its layers lie over the host's files */
    (TEXT, ids, .otherwise_text = ""),
    (JSON, env),
    (STRV, layers));

/* `op` is KIND_start for a built-in app, or else the guest's service_start. */
RECORD(app_config, (TEXT, name, .required = true), (TEXT, op, .required = true), (JSON, arguments));
RECORD(computer_config, (TEXT, screen), (LIST(app_config), apps)); /* in the order of starting */

RECORD(config,
    (INTEGER, version, .otherwise = CONFIG_VERSION),
    (TEXT, name, .otherwise_text = ""),
    (INTEGER, created), /* seconds since 1970 */
    (INTEGER, created_ms, .omit_default = true),
    (TEXT, template, .otherwise_text = "host"),
    (OPTIONAL(image_config), image),
    (TEXT, placement, .otherwise_text = "local"),
    (TEXT, runtime_class),
    (BOOL, nested),
    (LIST(mount_config), mounts),
    (JSON, env), /* {NAME: VALUE} */
    (OBJECT(network_config), network),
    (OBJECT(limits_config), limits, .omit_default = true),
    (STRV, secrets), /* ids of shared ones */
    (STRV, embed_origins),
    (TEXT, public_url),
    (LIST(kit_config), kits, .omit_default = true),
    (OPTIONAL(computer_config), computer),
    (BYTES, computer_file), /* its real path */
    (JSON, programs),       /* {APP: the hidden arguments of a built-in app} */
    (JSON, labels),
    (INTEGER, ttl_ms, .omit_default = true),
    (BOOL, throwaway, .omit_default = true),
    (INTEGER, lease_ms, .omit_default = true),
    (BOOL, keep_work, .omit_default = true),
    (BOOL, kept, .omit_default = true),
    (BOOL, spare, .omit_default = true),
    (BOOL, e2b, .omit_default = true),
    (BOOL, served, .omit_default = true),
    (TEXT, made_for), /* the service that it was made for, until another starts */
    (INTEGER, artifacts, .otherwise = 1, .omit_default = true), /* the number in its folder's name there */
    (TEXT, repository),
    (TEXT, forked_repository));
// clang-format on

/* The members whose rows have this OPTION_... (see options.h), as a new object. */
json_t *config_select(const struct config *config, unsigned trait);
/* The innermost mount that `target` lies below, or NULL. */
const struct mount_config *config_mount_around(const struct config *config, const char *target);
/* How long its kits and apps may take to start, by the keeper's own deadlines. */
int64_t config_patience_ms(const struct config *config);
/* Refuses the ports on which Hutch itself listens inside. */
int config_check_inside_port(int port, struct error *err);
/* Refuses variables, from the image, the kits, the options and the apps, that no program could be given. */
int config_check_variables(const struct config *config, struct error *err);
