#include "host/placement/remote_call.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/protocol/launch.h"

#include <fcntl.h>
#include <glob.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    ANSWER_MAX = 1 << 20,
    GUEST_MAX = 256 << 20,
    HASH_BYTES = 12,
    INSTALL_PATIENCE = 3, /* times the call's own limit: the other end can ask for a copy at any call */
    EXPLAIN_MS = 10000,
};

static const struct {
    const char *placement;
    const struct transport *transport;
} transports[] = {
    {"docker", &container_transport},      {"podman", &container_transport}, {"ssh", &ssh_transport},
    {"kubernetes", &kubernetes_transport}, {"exec", &exec_transport},
};

const struct transport *transport_of(const struct site *site)
{
    FOR_EACH(row, transports)
        if (streq(row->placement, site_kind(site)->name))
            return row->transport;
    return NULL;
}

/* Of the guests for all architectures, as we do not know yet which we will meet. */
static const char *guests_hash(struct error *err)
{
    static char hex[BASE16_ENCODE_LENGTH(HASH_BYTES) + 1];
    if (*hex)
        return hex;
    AUTO_FREE char *own = install_path(GUEST_PROGRAM);
    AUTO_FREE char *others = install_path("libexec/hutch/*/hutch-guest");
    glob_t guests = {0};
    glob(own, GLOB_NOCHECK | GLOB_NOESCAPE, NULL, &guests);
    glob(others, GLOB_APPEND | GLOB_NOESCAPE, NULL, &guests);
    struct sha256_ctx hash;
    sha256_init(&hash);
    int result = 0;
    for (size_t i = 0; result == 0 && i < guests.gl_pathc; i++) {
        AUTO_BUF struct buf content = {0};
        result = file_read(AT_FDCWD, guests.gl_pathv[i], GUEST_MAX, &content, err);
        sha256_update(&hash, content.length, (const uint8_t *)buf_text(&content));
    }
    globfree(&guests);
    if (result < 0)
        return NULL;
    uint8_t digest[HASH_BYTES];
    sha256_digest(&hash, sizeof(digest), digest);
    base16_encode_update(hex, sizeof(digest), digest);
    return hex;
}

static char **script_command(const struct site *site, const char *const *arguments, struct error *err)
{
    const char *hash = guests_hash(err);
    AUTO_BUF struct buf script = {0};
    if (!hash || install_read("share/hutch/remote/run.sh", &script, err) < 0)
        return NULL;
    AUTO_STRV char **argv = strv_join(
        ARGV("/bin/sh", "-c", buf_text(&script), "hutch", hash, is_adopted(site) ? "adopt" : "isolate"),
        arguments);
    return transport_of(site)->command(site, (const char *const *)argv);
}

char **remote_command(const struct site *site, const char *operation, struct error *err)
{
    AUTO_FREE char *id = remote_id(site);
    return script_command(site, ARGV("far", id, operation), err);
}

static int install(const struct site *site, const char *machine, int64_t timeout_ms, struct error *err)
{
    AUTO_FREE char *path = machine_program(machine, "hutch-guest", err);
    if (!path)
        return -1;
    AUTO_FD int guest = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = lseek(guest, 0, SEEK_END);
    if (size < 0 || lseek(guest, 0, SEEK_SET) < 0)
        return fail_errno(err, "cannot read %s", path);
    AUTO_FREE char *bytes = xasprintf("%lld", (long long)size);
    AUTO_BUF struct buf output = {0};
    AUTO_STRV char **command = script_command(site, ARGV("install", bytes), err);
    if (!command ||
        transport_run(command, NULL, guest, INSTALL_PATIENCE * timeout_ms, ANSWER_MAX, &output, err) < 0)
        return error_prefix(err, "cannot copy the guest there");
    return 0;
}

/* The answer is the last line, as a login shell may have printed something first. */
static int ask(const struct site *site, const char *operation, const struct remote_request *request,
               int64_t timeout_ms, struct remote_answer *answer, struct error *err)
{
    AUTO_JSON json_t *json = record_write(&remote_request_record, request ?: &(struct remote_request){0});
    AUTO_STRV char **command = remote_command(site, operation, err);
    AUTO_BUF struct buf output = {0};
    if (!command || transport_run(command, json, 0, timeout_ms, ANSWER_MAX, &output, err) < 0)
        return -1;
    const char *line = output.length > 1 ? memrchr(output.data, '\n', output.length - 1) : NULL;
    AUTO_JSON json_t *said = json_loads(line ?: buf_text(&output), 0, NULL);
    record_clear(answer);
    if (said && record_read(&remote_answer_record, said, answer, NULL) == 0)
        return 0;
    return fail(err, ERR_UNAVAILABLE,
                "the command did not run what it was given, or its stdout is not attached");
}

int remote_call(const struct site *site, const char *operation, const struct remote_request *request,
                int64_t timeout_ms, struct remote_answer *answer, enum fate *fate, struct error *err)
{
    const struct transport *transport = transport_of(site);
    AUTO_RECORD struct remote_answer unwanted = {0};
    answer = answer ?: &unwanted;
    *fate = FATE_RUNNING;
    int asked = ask(site, operation, request, timeout_ms, answer, err);
    if (asked == 0 && answer->missing) {
        if (install(site, answer->missing, timeout_ms, err) < 0)
            return -1;
        asked = ask(site, operation, request, timeout_ms, answer, err);
    }
    if (asked < 0) {
        err->code = ERR_UNAVAILABLE;
        *fate = transport->explain ? transport->explain(site, MIN(timeout_ms, EXPLAIN_MS), err)
                                   : FATE_UNREACHABLE;
        return -1;
    }
    if (answer->missing)
        return fail(err, ERR_UNAVAILABLE,
                    "the guest was copied there, but cannot run: is the folder mounted noexec?");
    return answer->error ? error_from_json(err, answer->error) : 0;
}
