/*
 * What a sandbox keeps of its kits. They are read once, at its creation: what they set goes into its
 * configuration, and their steps into a folder of their own.
 */
#pragma once

#include "lib/base/record.h"

#define KITS_FOLDER "kits"
#define KITS_STEPS "steps.json"       /* kit_steps */
#define KITS_DATA "data"              /* the steps' input */
#define KITS_PROGRESS "progress.json" /* kit_progress */

enum {
    KITS_VERSION = 1,
    KITS_SETUP_MS = 30 * 60 * 1000, /* for all the steps of one start */
    KITS_STORED_MAX = 256 << 20,
};

// clang-format off
RECORD(kit_port, (INTEGER, port), (TEXT, name), (TEXT, url)); /* only a status has the URL */
RECORD(kit_credential, (TEXT, secret, .required = true), (TEXT, env, .required = true));

/* The digest covers all that a kit does, and so the members before it, in this order. */
RECORD(kit_config,
    (JSON, env),
    (STRV, allow),
    (STRV, deny),
    (LIST(kit_port), ports),
    (LIST(kit_credential), credentials),
    (TEXT, name, .required = true),
    (TEXT, version),
    (TEXT, digest),
    (TEXT, path));

RECORD(kit_step,
    (TEXT, label, .required = true),
    (JSON, request),  /* to the guest */
    (INTEGER, offset), /* of its input in KITS_DATA */
    (INTEGER, size),
    (BOOL, once),
    (TEXT, unless_exists), /* a path */
    (TEXT, hint));         /* for its failure */
// clang-format on

RECORD(kit_steps, (INTEGER, version), (LIST(kit_step), steps));
RECORD(kit_progress, (INTEGER, version), (INTEGER, done)); /* how many steps have ever succeeded */
