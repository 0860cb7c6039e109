/* How a sandbox is: the answer of `status`, and of the operations that start or change one. */
#pragma once

#include "model/options/site.h"
#include "model/protocol/guest.h"

// clang-format off
/* Not a guest_isolation, as a guest must not be able to claim the last three. */
RECORD(isolation_status,
    (TEXT, ids), /* "single", "subordinate", "range" or "adopted"; NULL while no guest has told */
    (STRV, namespaces),
    (BOOL, seccomp),
    (BOOL, nested),
    (BOOL, direct), /* programs that ignore the proxy have a network */
    (TEXT, user),
    (TEXT, service_user),
    (STRV, notes),
    (OPTIONAL(guest_caps), caps),
    (TEXT, pod),
    (TEXT, runtime_class),
    (TEXT, network));

/* Of a service, an app, or the kits' set-up. */
RECORD(service_status,
    (TEXT, status, .otherwise_text = "stopped"),
    (TEXT, detail),
    (TEXT, cdp_url),
    (TEXT, engine),
    (TEXT, profile_id),
    (TEXT, url),
    (TEXT, folder),
    (TEXT, viewer_url),
    (TEXT, watch_url),
    (TEXT, display_url),
    (TEXT, viewer_error),
    (TEXT, size),
    (TEXT, video),
    (TEXT, video_error));

RECORD(sandbox_status,
    (TEXT, name, .otherwise_text = ""),
    (TEXT, state, .otherwise_text = ""), /* "running", "paused", "stopped", "unreachable" or "gone" */
    (TEXT, detail),
    (BOOL, failed, .omit_default = true), /* one of its apps */
    (TEXT, paused_by),
    (TEXT, template, .otherwise_text = ""),
    (TEXT, placement, .otherwise_text = ""),
    (TEXT, control), /* "agent" or "human" */
    (BOOL, shared_control, .omit_default = true),
    (OBJECT(isolation_status), isolation),
    (TEXT, artifacts_dir),
    (INTEGER, created),
    (LIST(mount_config), mounts),
    (OPTIONAL(network_config), network),
    (OBJECT(limits_config), limits, .omit_default = true),
    (OPTIONAL(guest_usage), usage),
    (JSON, services), /* {NAME: service_status} */
    (JSON, labels),
    (BOOL, spare, .omit_default = true),
    (BOOL, kept, .omit_default = true),
    (INTEGER, lease_ms, .omit_default = true),
    (BOOL, keep_work, .omit_default = true),
    (INTEGER, lease_ends_ms, .otherwise = -1, .omit_default = true), /* 0 while the lease is suspended */
    (LIST(kit_config), kits, .omit_default = true), /* without their variables, which may be private */
    (OPTIONAL(service_status), setup),
    (INTEGER, keeper_pid, .omit_default = true),
    (INTEGER, gateway_port, .omit_default = true),
    (INTEGER, expires, .omit_default = true)); /* seconds since 1970 */
// clang-format on

/* Fills it, as record_read() does, with what the configuration tells. It borrows from `site`. */
void status_describe(const struct site *site, const char *state, struct sandbox_status *status);
/* Use this, not record_write(): an isolation that is not known is {}, and claims nothing. */
json_t *status_to_json(const struct sandbox_status *status);
/* Fills `service`, as record_read() does. One that the status lacks is "stopped". */
void status_find_service(const struct sandbox_status *status, const char *name,
                         struct service_status *service);
