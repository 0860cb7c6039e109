#include "host/placement/pod.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <ctype.h>

#define POD_LABEL "hutch/pod"

enum {
    TEMPLATE_MAX = 64 << 10,
    /* The pod's clock starts before the keeper's, which should be the one to stop the sandbox. */
    DEADLINE_GRACE_SECONDS = 30,
};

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
    if (install_read(path, TEMPLATE_MAX, &text, err) < 0)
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
static json_t *resources(const json_t *limits)
{
    json_t *own = json_object();
    int64_t bytes = json_get_integer(limits, "memory", 0);
    double cpus = json_number_value(json_object_get(limits, "cpus"));
    if (bytes)
        json_object_set_new(own, "memory", json_sprintf("%lld", (long long)bytes));
    if (cpus > 0)
        json_object_set_new(own, "cpu", json_sprintf("%.0fm", cpus * 1000));
    return json_pack("{s:{s:o}}", "resources", "limits", own);
}

static const struct {
    const char *spec, *status;
} container_lists[] = {{"initContainers", "initContainerStatuses"}, {"containers", "containerStatuses"}};

json_t *pod_manifest(const char *name, const json_t *config, struct error *err)
{
    json_t *pod = instantiate("share/hutch/kubernetes/pod.json", name, err);
    json_t *spec = json_object_get(pod, "spec");
    AUTO_JSON json_t *common = resources(json_object_get(config, "limits"));
    json_object_set(common, "image", json_object_get(config, "template"));
    FOR_EACH(list, container_lists)
        json_object_update_recursive(json_array_get(json_object_get(spec, list->spec), 0), common);
    json_object_set(spec, "runtimeClassName", json_object_get(config, "runtime_class"));

    /* The deadline takes the pod's files, so it is not for a sandbox that lasts, as a spare yet may. */
    int64_t ttl_ms = json_get_integer(config, "ttl_ms", 0);
    if (ttl_ms && json_get_bool(config, "throwaway") && !json_get_bool(config, "spare"))
        json_object_set_new(spec, "activeDeadlineSeconds",
                            json_integer((ttl_ms + 999) / 1000 + DEADLINE_GRACE_SECONDS));
    return pod;
}

/* `source` is a status, a condition or a container's state: they all have these members. */
static enum pod_state because(enum pod_state state, const char *what, const json_t *source, struct error *why)
{
    const char *reason = json_get_string(source, "reason", ""),
               *message = json_get_string(source, "message", "");
    int length = (int)strnlen(message, sizeof(why->message));
    while (length > 0 && isspace((unsigned char)message[length - 1]))
        length--;
    fail(why, ERR_UNAVAILABLE, "%s%s%s%s%.*s", what, *reason ? ": " : "", reason, length ? ": " : "", length,
         message);
    return state;
}

static const json_t *find_condition(const json_t *status, const char *type, const char *value)
{
    size_t index;
    const json_t *condition;
    json_array_foreach(json_object_get(status, "conditions"), index, condition)
        if (streq(json_get_string(condition, "type", ""), type) &&
            streq(json_get_string(condition, "status", ""), value))
            return condition;
    return NULL;
}

/* What keeps a container from running, if that is more than a matter of time. */
static const json_t *find_failure(const json_t *container)
{
    const json_t *state = json_object_get(container, "state");
    const json_t *waiting = json_object_get(state, "waiting"), *ended = json_object_get(state, "terminated");
    const char *reason = json_get_string(waiting, "reason", "ContainerCreating");
    if (json_get_integer(ended, "exitCode", 0) != 0)
        return ended;
    if (streq(reason, "CrashLoopBackOff"))
        return json_object_get(json_object_get(container, "lastState"), "terminated") ?: waiting;
    return streq(reason, "ContainerCreating") || streq(reason, "PodInitializing") ? NULL : waiting;
}

enum pod_state pod_judge(const json_t *pod, struct error *why)
{
    const json_t *status = json_object_get(pod, "status"), *cause;
    const char *phase = json_get_string(status, "phase", "");
    bool is_deleted = json_get_string(json_object_get(pod, "metadata"), "deletionTimestamp", NULL);
    if (is_deleted || streq(phase, "Failed") || streq(phase, "Succeeded")) {
        cause =
            json_object_get(status, "reason") ? status : find_condition(status, "DisruptionTarget", "True");
        return because(POD_ENDED, is_deleted ? "its pod was deleted" : "its pod has ended", cause, why);
    }
    if ((cause = find_condition(status, "PodScheduled", "False")))
        return because(json_object_get(status, "nominatedNodeName") ? POD_STARTING : POD_UNSCHEDULABLE,
                       "no node takes its pod", cause, why);
    const json_t *container = NULL;
    FOR_EACH(list, container_lists) {
        container = json_array_get(json_object_get(status, list->status), 0);
        if (!(cause = find_failure(container)))
            continue;
        long long code = json_get_integer(cause, "exitCode", 0);
        AUTO_FREE char *what = code ? xasprintf("its container ended with status %lld", code)
                                    : xstrdup("its container does not run");
        return because(POD_FAILING, what, cause, why);
    }
    if (json_object_get(json_object_get(container, "state"), "running"))
        return POD_RUNNING;
    return because(POD_STARTING, "its pod has not started", NULL, why);
}
