/* What Hutch asks of Kubernetes for a sandbox, and what it makes of the answers. */
#pragma once

#include "model/options/config.h"

/* The name of a sandbox's pod and of its NetworkPolicy, from remote_id(). To be freed. */
char *pod_name(const char *id);
/* Those two objects, from share/kubernetes and the sandbox's configuration. */
json_t *pod_manifest(const char *name, const struct config *config, struct error *err);
json_t *pod_policy(const char *name, struct error *err);

/* A pod's status, its conditions and events, and a container's state all give a reason in this way. */
RECORD(pod_cause, (TEXT, reason, .otherwise_text = ""), (TEXT, message, .otherwise_text = ""),
       (INTEGER, exitCode), (TEXT, type, .otherwise_text = ""), (TEXT, status, .otherwise_text = ""));

enum pod_state {
    POD_RUNNING,
    POD_STARTING,
    POD_UNSCHEDULABLE,
    POD_FAILING, /* a container does not run, and the node will try it again */
    POD_ENDED,   /* for good, and its files with it */
};

/* `json` is any JSON. Unless it is running, `why` gets the cluster's reason. */
enum pod_state pod_judge(const json_t *json, struct error *why);
