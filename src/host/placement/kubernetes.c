/*
 * --on k8s://[CONTEXT]/NAMESPACE, through kubectl and the user's own configuration. A sandbox is an idle pod,
 * which the guest adopts, and a NetworkPolicy that cuts it off. Both last from its first start until `rm`.
 */
#include "host/placement/pod.h"
#include "host/placement/transport.h"
#include "lib/base/text.h"
#include "lib/io/loop.h"

#include <sys/param.h>
#include <unistd.h>

/* {context}: the one that was current at first. In another, the pod would seem gone and never be deleted. */
#define RECORD_FILE "kubernetes.json"

enum {
    RECORD_VERSION = 1,
    NAMESPACE_MAX = 63,
    OUTPUT_MAX = 4 << 20,
    REQUEST_MS = 30000,
    DELETE_MS = 60000,
    SCHEDULE_MS = 5000, /* for pods that are ending to make room */
    START_MS = 5 * 60 * 1000,
    POLL_MIN_MS = 400,
    POLL_MAX_MS = 3000,
};

/* A context's name can hold slashes, as those of EKS do. */
static const char *namespace_of(const struct site *site)
{
    const char *slash = strrchr(site_address(site), '/');
    return slash ? slash + 1 : "";
}

static int check(const struct site *site, struct error *err)
{
    const char *namespace = namespace_of(site);
    size_t length = strspn(namespace, "abcdefghijklmnopqrstuvwxyz0123456789-");
    if (length == 0 || length > NAMESPACE_MAX || namespace[length]) {
        fail(err, ERR_INVALID_ARGUMENT, "\"%.200s\" is not [CONTEXT]/NAMESPACE", site_address(site));
        return error_hint(err,
                          "write it like --on k8s://prod/agents, or k8s:///agents for the current context");
    }
    if (streq(site->settings->template, "host")) {
        fail(err, ERR_INVALID_ARGUMENT, "a pod needs an image");
        return error_hint(err, "name one that the cluster can pull: --template IMAGE");
    }
    if (site->settings->limits.pids) {
        fail(err, ERR_UNAVAILABLE, "--pids cannot be enforced by the kubernetes placement");
        return error_hint(err, "leave --pids out: the nodes' podPidsLimit sets it for all pods");
    }
    return transport_needs("kubectl", ERR_UNAVAILABLE, "put the kubectl that reaches your cluster on PATH",
                           err);
}

static char *name_of(const struct site *site)
{
    AUTO_FREE char *id = remote_id(site);
    return pod_name(id);
}

/* No --request-timeout: with it, a kubectl that runs in a pod does not use that pod's account. */
static char **kubectl(const struct site *site, const char *const *arguments)
{
    const char *address = site_address(site), *namespace = namespace_of(site);
    AUTO_JSON json_t *record = NULL;
    json_read_file(site->dir_fd, RECORD_FILE, RECORD_VERSION, &record, IGNORE_ERROR);
    AUTO_FREE char *given = xstrndup(address, (size_t)(namespace - 1 - address));
    return strv_join(
        ARGV("kubectl", "--context", json_get_string(record, "context", given), "--namespace", namespace),
        arguments);
}

static char **command(const struct site *site, const char *const *argv)
{
    AUTO_FREE char *name = name_of(site);
    AUTO_STRV char **prefix = kubectl(site, ARGV("exec", "--stdin", "--container", "sandbox", name, "--"));
    return strv_join((const char *const *)prefix, argv);
}

/* `output` may be NULL. It gets NULL if kubectl printed no JSON. */
static int run(const struct site *site, const char *const *arguments, const json_t *input, int64_t timeout_ms,
               json_t **output, struct error *err)
{
    AUTO_STRV char **argv = kubectl(site, arguments);
    AUTO_BUF struct buf printed = {0};
    if (transport_run(argv, input, 0, timeout_ms, OUTPUT_MAX, &printed, err) < 0)
        return -1;
    if (output)
        *output = json_loads(buf_text(&printed), 0, NULL);
    return 0;
}

static int pin_context(const struct site *site, struct error *err)
{
    AUTO_JSON json_t *settings = NULL;
    if (*site_address(site) != '/')
        return 0;
    if (run(site, ARGV("config", "view", "--output=json"), NULL, REQUEST_MS, &settings, err) < 0)
        return -1;
    AUTO_JSON json_t *record = json_pack("{s:i, s:s}", "version", RECORD_VERSION, "context",
                                         json_get_string(settings, "current-context", ""));
    return json_write_file(site->dir_fd, RECORD_FILE, record, true, err);
}

static int submit(const struct site *site, const char *kind, const json_t *object, struct error *err)
{

    /* The server validates it in any case, and kubectl would first download the schemas. */
    if (run(site, ARGV("create", "--validate=false", "--filename=-"), object, REQUEST_MS, NULL, err) < 0)
        return error_prefix(err, "cannot create its %s", kind);
    return 0;
}

static int inspect(const struct site *site, int64_t timeout_ms, enum pod_state *state, struct error *why)
{
    AUTO_FREE char *name = name_of(site);
    AUTO_JSON json_t *pod = NULL;
    if (run(site, ARGV("get", "pod", name, "--ignore-not-found", "--output=json"), NULL, timeout_ms, &pod,
            why) < 0)
        return -1;
    *state = pod ? pod_judge(pod, why) : POD_ENDED;
    if (!pod)
        fail(why, ERR_UNAVAILABLE, "its pod was deleted");
    return 0;
}

/* Only the pod's events tell of a network or a runtime that the node cannot set up. */
static void add_warning(const struct site *site, struct error *why)
{
    AUTO_FREE char *name = name_of(site);
    AUTO_FREE char *selector = xasprintf("--field-selector=involvedObject.name=%s,type=Warning", name);
    AUTO_JSON json_t *list = NULL;
    run(site, ARGV("get", "events", selector, "--output=json"), NULL, REQUEST_MS, &list, IGNORE_ERROR);
    const json_t *events = json_object_get(list, "items");
    RECORD_FROM(pod_cause, last, json_array_get(events, json_array_size(events) - 1));
    if (json_array_size(events) > 0)
        fail(why, why->code, "%s: %s: %s", why->message, last.reason, last.message);
}

static enum fate explain(const struct site *site, int64_t timeout_ms, struct error *why)
{
    enum pod_state state;
    struct error reason;
    if (inspect(site, timeout_ms, &state, &reason) < 0 || state == POD_RUNNING)
        return FATE_UNREACHABLE;
    *why = reason;
    return state == POD_ENDED ? FATE_GONE : FATE_STOPPED;
}

static int await_start(const struct site *site, struct error *err)
{
    int64_t began = loop_now();
    for (;;) {
        usleep((useconds_t)MIN(POLL_MIN_MS + (loop_now() - began) / 10, POLL_MAX_MS) * 1000);
        enum pod_state state;
        if (inspect(site, REQUEST_MS, &state, err) < 0)
            return -1;
        int64_t waited = loop_now() - began;
        if (state == POD_RUNNING)
            return 0;
        if (state == POD_FAILING)
            return error_hint(
                err, "--template must be an image that the nodes can pull, with sh, mkdir and sleep");
        if (state == POD_ENDED || (state == POD_UNSCHEDULABLE && waited > SCHEDULE_MS))
            return -1;
        if (waited > START_MS) {
            fail(err, ERR_TIMEOUT, "%s in %d minutes", err->message, START_MS / 60000);
            add_warning(site, err);
            return -1;
        }
    }
}

/* The policy goes only once the pod has, which would otherwise be let out. */
static int destroy(const struct site *site, struct error *err)
{
    AUTO_FREE char *name = name_of(site);
    if (run(site, ARGV("delete", "pod", name, "--ignore-not-found"), NULL, DELETE_MS, NULL, err) < 0 ||
        run(site, ARGV("delete", "networkpolicy", name, "--ignore-not-found", "--wait=false"), NULL,
            REQUEST_MS, NULL, err) < 0)
        return error_prefix(err, "cannot delete pod and NetworkPolicy %s", name);
    return 0;
}

/* The policy comes first, so that the pod is never without it. */
static int create(const struct site *site, struct error *err)
{
    AUTO_FREE char *name = name_of(site);
    AUTO_JSON json_t *policy = pod_policy(name, err);
    AUTO_JSON json_t *pod = pod_manifest(name, site->settings, err);
    if (!policy || !pod || pin_context(site, err) < 0 || submit(site, "NetworkPolicy", policy, err) < 0)
        return -1;
    if (submit(site, "Pod", pod, err) == 0 && await_start(site, err) == 0)
        return 0;
    if (destroy(site, IGNORE_ERROR) < 0)
        error_hint(err, "it could not be cleared away: kubectl -n %s delete pod,networkpolicy %s",
                   namespace_of(site), name);
    return -1;
}

static void describe(const struct site *site, json_t *isolation)
{
    AUTO_FREE char *name = name_of(site);
    const char *runtime = site->settings->runtime_class;
    json_t *notes = json_pack(
        "[o, o, s]", json_sprintf("Pod %s is unprivileged, and has no service-account token.", name),
        runtime
            ? json_sprintf("It runs under the runtime class %s.", runtime)
            : json_string("It has the cluster's default runtime, which usually shares the node's kernel."),
        "A NetworkPolicy leaves the proxy as its only way out, if the cluster enforces it: Hutch cannot "
        "tell.");
    json_object_update_new(isolation, json_pack("{s:s, s:s*, s:s, s:o}", "pod", name, "runtime_class",
                                                runtime, "network", "network-policy", "notes", notes));
}

const struct transport kubernetes_transport = {.check = check,
                                               .command = command,
                                               .explain = explain,
                                               .create = create,
                                               .destroy = destroy,
                                               .describe = describe};
