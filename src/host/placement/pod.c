#include "host/placement/pod.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <ctype.h>

#define POD_LABEL "hutch/pod"

enum {
    /* The pod's clock starts before the keeper's, which should be the one to stop the sandbox. */
    DEADLINE_GRACE_SECONDS = 30,
};

// clang-format off
RECORD(container_state, (OPTIONAL(pod_cause), waiting), (JSON, running), (OPTIONAL(pod_cause), terminated));
RECORD(container_status, (OBJECT(container_state), state), (OBJECT(container_state), lastState));
RECORD(pod_status,
    (TEXT, phase, .otherwise_text = ""),
    (TEXT, reason),
    (TEXT, message, .otherwise_text = ""),
    (TEXT, nominatedNodeName),
    (LIST(pod_cause), conditions),
    (LIST(container_status), initContainerStatuses),
    (LIST(container_status), containerStatuses));
RECORD(pod_metadata, (TEXT, deletionTimestamp));
RECORD(pod, (OBJECT(pod_metadata), metadata), (OBJECT(pod_status), status));
// clang-format on

char *pod_name(const char *id)
{
    char *name = xasprintf("hutch-%s", id);
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '-';
    return name;
}

static json_t *instantiate(const char *path, const char *name, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (install_read(path, &text, err) < 0)
        return NULL;
    json_error_t problem;
    AUTO_JSON json_t *object = json_loads(skip_bom(buf_text(&text)), 0, &problem);
    AUTO_JSON json_t *own =
        json_pack("{s:{s:s, s:{s:s}}}", "metadata", "name", name, "labels", POD_LABEL, name);
    if (json_object_update_recursive(object, own) == 0)
        return TAKE(object);
    fail(err, ERR_INTERNAL, "%s is not a JSON object: %s", path, problem.text);
    return NULL;
}

json_t *pod_policy(const char *name, struct error *err)
{
    json_t *policy = instantiate("share/hutch/kubernetes/policy.json", name, err);
    json_object_set_new(json_object_get(policy, "spec"), "podSelector",
                        json_pack("{s:{s:s}}", "matchLabels", POD_LABEL, name));
    return policy;
}

/* The cluster makes requests equal to these, so the scheduler sets that much aside. */
static json_t *resources(const struct limits_config *limits)
{
    return json_pack("{s:{s:o*, s:o*}}", "limits", "memory",
                     limits->memory ? json_sprintf("%lld", (long long)limits->memory) : NULL, "cpu",
                     limits->cpus > 0 ? json_sprintf("%.0fm", limits->cpus * 1000) : NULL);
}

json_t *pod_manifest(const char *name, const struct config *config, struct error *err)
{
    static const char *const lists[] = {"initContainers", "containers"};
    json_t *pod = instantiate("share/hutch/kubernetes/pod.json", name, err);
    json_t *spec = json_object_get(pod, "spec");
    AUTO_JSON json_t *common =
        json_pack("{s:o, s:s}", "resources", resources(&config->limits), "image", config->template);
    FOR_EACH(list, lists)
        json_object_update_recursive(json_array_get(json_object_get(spec, *list), 0), common);
    if (config->runtime_class)
        json_object_set_new(spec, "runtimeClassName", json_string(config->runtime_class));

    /* The deadline takes the pod's files, so it is not for a sandbox that lasts, as a spare yet may. */
    if (config->ttl_ms && config->throwaway && !config->spare)
        json_object_set_new(spec, "activeDeadlineSeconds",
                            json_integer((config->ttl_ms + 999) / 1000 + DEADLINE_GRACE_SECONDS));
    return pod;
}

/* `cause` may be NULL. */
static enum pod_state because(enum pod_state state, const char *what, const struct pod_cause *cause,
                              struct error *why)
{
    const char *reason = cause ? cause->reason : "", *message = cause ? cause->message : "";
    int length = (int)strnlen(message, sizeof(why->message));
    while (length > 0 && isspace((unsigned char)message[length - 1]))
        length--;
    fail(why, ERR_UNAVAILABLE, "%s%s%s%s%.*s", what, *reason ? ": " : "", reason, length ? ": " : "", length,
         message);
    return state;
}

static const struct pod_cause *find_condition(const struct pod_status *status, const char *type,
                                              const char *value)
{
    FOR_EACH_ITEM(condition, status->conditions)
        if (streq(condition->type, type) && streq(condition->status, value))
            return condition;
    return NULL;
}

/* What keeps a container, which may be NULL, from running, if that is more than a matter of time. */
static const struct pod_cause *find_failure(const struct container_status *container)
{
    if (!container)
        return NULL;
    const struct pod_cause *waiting = container->state.waiting, *ended = container->state.terminated;
    const char *reason = waiting && *waiting->reason ? waiting->reason : "ContainerCreating";
    if (ended && ended->exitCode != 0)
        return ended;
    if (streq(reason, "CrashLoopBackOff"))
        return container->lastState.terminated ?: waiting;
    return streq(reason, "ContainerCreating") || streq(reason, "PodInitializing") ? NULL : waiting;
}

enum pod_state pod_judge(const json_t *json, struct error *why)
{
    RECORD_FROM(pod, pod, json);
    const struct pod_status *status = &pod.status;
    const struct pod_cause own = {.reason = status->reason, .message = status->message}, *cause;
    bool is_deleted = pod.metadata.deletionTimestamp;
    if (is_deleted || streq(status->phase, "Failed") || streq(status->phase, "Succeeded"))
        return because(POD_ENDED, is_deleted ? "its pod was deleted" : "its pod has ended",
                       own.reason ? &own : find_condition(status, "DisruptionTarget", "True"), why);
    if ((cause = find_condition(status, "PodScheduled", "False")))
        return because(status->nominatedNodeName ? POD_STARTING : POD_UNSCHEDULABLE, "no node takes its pod",
                       cause, why);
    const struct container_status *container = status->containerStatuses.items;
    if ((cause = find_failure(status->initContainerStatuses.items) ?: find_failure(container))) {
        AUTO_FREE char *what =
            cause->exitCode ? xasprintf("its container ended with status %lld", (long long)cause->exitCode)
                            : xstrdup("its container does not run");
        return because(POD_FAILING, what, cause, why);
    }
    return container && container->state.running
               ? POD_RUNNING
               : because(POD_STARTING, "its pod has not started", NULL, why);
}
