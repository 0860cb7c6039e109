#include "host/monitor/secrets.h"

#include "host/monitor/children.h"
#include "host/secret_store/extra_cas.h"
#include "host/secret_store/store.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/spawn.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "lib/io/mux.h"
#include "model/secret/grant.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
    IDENTITY_VERSION = 1,
    IDENTITY_MAX = 16 << 10,
    KNOWN_MAX = 1024,
    ANSWER_MS = 10000,
    RESTART_MS = 100,
};

static const struct site *site;
static struct secrets_identity identity;
/* Kept here, so that a proxy that starts late, or again, masks all that the sandbox ever had. Oldest first.
 */
static struct secrets_update known;
static struct secrets_view view;

static struct {
    int socket_fd;
    struct child *process;
    struct watch *wanted;
    struct timer *restart;
    struct mux *mux; /* NULL unless it runs */
    bool has_answered;
    json_t *grants; /* as it last got them */
} proxy;

static int make_identity(json_t **made, struct error *err)
{
    AUTO_FREE char *program = install_path(SECRETS_PROGRAM);
    AUTO_RESULT struct process_result result = {0};
    struct process maker = {ARGV(program, SECRETS_MAKE_IDENTITY, site->name)};
    if (process_run(&maker, ANSWER_MS, IDENTITY_MAX, &result, err) < 0 ||
        process_check(program, &result, err) < 0)
        return error_prefix(err, "cannot make the sandbox's CA");
    *made = json_loads(buf_text(&result.output), 0, NULL);
    json_object_set_new(*made, "version", json_integer(IDENTITY_VERSION));
    return json_write_file(site->dir_fd, IDENTITY_FILE, *made, true, err);
}

/* A damaged one is replaced: nothing depends on it but programs that are running. */
static int load_identity(struct error *err)
{
    AUTO_JSON json_t *stored = NULL;
    if (json_read_file(site->dir_fd, IDENTITY_FILE, IDENTITY_VERSION, &stored, err) < 0 &&
        ((err->code != ERR_NOT_FOUND && err->code != ERR_INTERNAL) || make_identity(&stored, err) < 0))
        return -1;
    record_read(&secrets_identity_record, stored, &identity, NULL);
    return 0;
}

static void forget(struct grant *grant)
{
    record_clear(&grant->secret);
    memmove(grant, grant + 1, (size_t)(known.grants.items + --known.grants.count - grant) * sizeof(*grant));
}

static int load_grant(const char *id, bool is_own, struct error *err)
{
    AUTO_RECORD struct secret secret = {0};
    struct error problem;
    int status = secret_load(site->state_root, is_own ? site->name : NULL, id, &secret, &problem);
    if (status < 0 && problem.code == ERR_NOT_FOUND)
        return 0;
    AUTO_JSON json_t *loaded = record_write(&secret_record, &secret);
    for (size_t i = known.grants.count; i-- > 0;) {
        struct grant *earlier = &known.grants.items[i];
        if (!streq(earlier->id, id))
            continue;
        earlier->is_retired = true; /* the sandbox's own hides a shared one, even if it is damaged */
        AUTO_JSON json_t *stored = record_write(&secret_record, &earlier->secret);
        if (json_equal(stored, loaded))
            forget(earlier);
    }
    if (status < 0 || (!identity.nonce && load_identity(&problem) < 0)) {
        *err = problem;
        return -1;
    }
    AUTO_FREE char *placeholder = xasprintf("hutch-%s-%s", id, identity.nonce);
    struct grant grant = {.id = record_copy_text(&secret, id), .is_own = is_own};
    grant.placeholder = record_copy_text(&secret, placeholder);
    grant.secret = secret;
    secret.owned_ = NULL;
    known.grants.items = xrealloc(known.grants.items, (known.grants.count + 1) * sizeof(grant));
    known.grants.items[known.grants.count++] = grant;
    return 0;
}

/* A secret that cannot be read is left out; without a CA, all are. */
static int load_grants(struct error *err)
{
    int status = 0;
    FOR_EACH_ITEM(grant, known.grants)
        grant->is_retired = true;
    FOR_EACH_STRING(id, site->settings->secrets)
        status |= load_grant(*id, false, err);
    AUTO_JSON json_t *own = secret_ids(site->state_root, site->name);
    for (size_t i = 0; i < json_array_size(own); i++)
        status |= load_grant(json_string_value(json_array_get(own, i)) ?: "", true, err);
    while (known.grants.count > KNOWN_MAX && known.grants.items->is_retired)
        forget(known.grants.items);
    return status;
}

json_t *secrets_describe(void)
{
    struct error err;
    AUTO_JSON json_t *failure = load_grants(&err) < 0 ? error_to_json(&err) : NULL;
    AUTO_FREE char *certificates = xasprintf("%s%s", identity.ca_certificate ?: "", view.certificates);
    AUTO_BUF struct buf system_cas = {0};
    if (*certificates)
        cas_of_system(&system_cas);
    AUTO_RECORD struct secrets_view now = view;
    now.certificates = certificates;
    now.system_cas = buf_text(&system_cas);
    now.failure = failure;
    now.grants.items = record_allocate(&now, known.grants.count * sizeof(struct grant));
    FOR_EACH_ITEM(grant, known.grants) {
        if (!grant->is_retired) {
            now.grants.items[now.grants.count] = *grant;
            now.grants.items[now.grants.count++].secret.value = NULL;
        }
    }
    return record_write(&secrets_view_record, &now);
}

static void await_need(void *unused)
{
    watch_enable(proxy.wanted, true);
}

static void end_proxy(void *unused, const struct error *why)
{
    log_line("the secrets proxy is lost: %s", why->message);
    child_end(TAKE(proxy.process), 0);
    mux_destroy(TAKE(proxy.mux));
    /* One that cannot start would be tried for good. Reading a connection's packet closes its socket. */
    if (!proxy.has_answered)
        recv(proxy.socket_fd, &(char){0}, 1, MSG_DONTWAIT);
    timer_start(proxy.restart, RESTART_MS);
}

struct refresh {
    void (*done)(void *context, json_t *view);
    void *context;
    json_t *view;
};

static void on_updated(void *context, json_t *result, const struct error *err)
{
    AUTO_FREE struct refresh *refresh = context;
    proxy.has_answered |= !err;
    if (err && err->code == ERR_TIMEOUT && proxy.mux)
        end_proxy(NULL, err); /* it must not go on with what it had */
    if (refresh) {
        refresh->done(refresh->context, refresh->view);
        json_decref(refresh->view);
    }
}

static void update_proxy(const struct secrets_update *update, struct refresh *refresh)
{
    json_decref(proxy.grants);
    proxy.grants = record_write(&secrets_update_record, &known);
    mux_call(proxy.mux, record_write(&secrets_update_record, update), ANSWER_MS, on_updated, refresh);
}

void secrets_refresh(void (*done)(void *context, json_t *view), void *context)
{
    struct refresh *refresh = NEW(struct refresh);
    *refresh = (struct refresh){done, context, secrets_describe()};
    if (proxy.mux)
        update_proxy(&known, refresh);
    else
        on_updated(refresh, NULL, NULL);
}

/* It asks before each request that may get a value, so that no keeper can hold back word of a removal. */
static void on_proxy_request(void *unused, struct channel *channel, json_t *request)
{
    struct error err;
    if (load_grants(&err) < 0)
        log_line("%s", err.message);
    AUTO_JSON json_t *grants = record_write(&secrets_update_record, &known);
    if (!json_equal(grants, proxy.grants))
        update_proxy(&known, NULL);
    channel_reply(channel, NULL);
}

static void on_proxy_exit(void *unused, int status)
{
    AUTO_FREE char *how = describe_wait_status(status);
    log_line("the secrets proxy %s", how);
    proxy.process = NULL;
}

static int spawn_proxy(struct error *err)
{
    static const struct mux_setup setup = {MUX_CALLER, SECRETS_JOB_MAX, on_proxy_request, end_proxy};
    int ends[2];
    if (!identity.nonce)
        return fail(err, ERR_DENIED, "the sandbox has no secret");
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "cannot make its socket");
    AUTO_FD int theirs = ends[1];
    AUTO_FREE char *program = install_path(SECRETS_PROGRAM);
    int fds[SECRETS_FD_END] = {STDIN_FILENO, STDERR_FILENO, STDERR_FILENO, theirs, proxy.socket_fd};
    proxy.mux = mux_create(stream_from_fd(ends[0]), &setup);
    AUTO_FREE char **env = spawn_environment(ARGV("OPENSSL_CONF", "OPENSSL_MODULES"));
    struct spawn spawn = {program, ARGV("hutch-secrets"), env, fds, COUNT(fds)};
    proxy.process = child_watch(spawn_program(&spawn, err), on_proxy_exit, NULL);
    return proxy.process ? 0 : -1;
}

static void on_need(void *unused)
{
    struct error err;
    watch_enable(proxy.wanted, false);
    proxy.has_answered = false;
    if (spawn_proxy(&err) < 0) {
        end_proxy(NULL, &err);
        return;
    }
    AUTO_BUF struct buf server_cas = {0};
    cas_for_servers(&server_cas);
    buf_append_text(&server_cas, view.certificates);
    struct secrets_update first = known;
    first.identity = &identity;
    first.server_cas = buf_text(&server_cas);
    update_proxy(&first, NULL);
}

int secrets_open(const struct site *sandbox, struct error *err)
{
    static const char *const variables[] = {CA_BUNDLE_VARIABLES, CA_EXTRA_VARIABLE};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "cannot make a socket for the secrets proxy");
    site = sandbox;
    proxy.socket_fd = ends[0];
    proxy.wanted = watch_readable(ends[0], on_need, NULL);
    proxy.restart = timer_new(await_need, NULL);

    struct buf extra_cas = {0};
    struct error problem;
    view.cas_failure = cas_read_of_user(&extra_cas, &problem) < 0 ? error_to_json(&problem) : NULL;
    view.certificates = buf_take(&extra_cas);
    view.system_bundles = json_object();
    FOR_EACH(variable, variables)
        if (cas_system_bundle_in(*variable))
            json_object_set_new(view.system_bundles, *variable, json_text(cas_system_bundle_in(*variable)));
    return ends[1];
}
