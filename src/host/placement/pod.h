/* What Hutch asks of Kubernetes for a sandbox, and what it makes of the answers. */
#pragma once

#include "lib/base/json.h"

/* The name of a sandbox's pod and of its NetworkPolicy, from remote_id(). To be freed. */
char *pod_name(const char *id);
/* Those two objects, from share/kubernetes and the sandbox's configuration. */
json_t *pod_manifest(const char *name, const json_t *config, struct error *err);
json_t *pod_policy(const char *name, struct error *err);

enum pod_state {
    POD_RUNNING,
    POD_STARTING,
    POD_UNSCHEDULABLE,
    POD_FAILING, /* a container does not run, and the node will try it again */
    POD_ENDED,   /* for good, and its files with it */
};

/* `pod` is any JSON. Unless it is running, `why` gets the cluster's reason. */
enum pod_state pod_judge(const json_t *pod, struct error *why);
