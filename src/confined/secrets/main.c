/*
 * hutch-secrets, the secrets proxy. It holds one sandbox's secrets and CA key, which its monitor sends it,
 * and works on the connections that the keeper hands it. It can open no file and no connection of its own.
 */
#include "confined/secrets/connection.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/confine/confine.h"
#include "lib/io/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>

static struct holdings holdings;
static bool is_over;

static int print_identity(const char *sandbox)
{
    struct error err;
    uint64_t random[2];
    AUTO_FREE char *key = NULL;
    AUTO_FREE char *certificate = NULL;
    if ((getrandom(random, sizeof(random), 0) < 0
             ? fail_errno(&err, "no random numbers")
             : tls_make_authority(sandbox, &key, &certificate, &err)) < 0) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    AUTO_FREE char *nonce = xasprintf("%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    AUTO_JSON json_t *identity =
        RECORD_JSON(secrets_identity, .nonce = nonce, .ca_key = key, .ca_certificate = certificate);
    return json_dumpf(identity, stdout, 0) < 0;
}

static void on_handover(void *unused)
{
    int64_t number = 0;
    int fd = descriptor_receive(SECRETS_KEEPER_FD, &number);
    if (fd >= 0)
        connection_start(&holdings, fd,
                         number == SECRETS_WITH_UPSTREAM ? descriptor_receive(fd, &number) : -1);
    else if (errno == EPIPE)
        is_over = true;
}

static void on_update(void *unused, struct channel *channel, json_t *request)
{
    const struct secrets_update *secrets = &holdings.secrets;
    struct error err;
    record_clear(&holdings.secrets);
    record_read(&secrets_update_record, request, &holdings.secrets, NULL);
    FOR_EACH_ITEM(grant, secrets->grants)
        mask_set_add(holdings.masks, grant->secret.value, grant->placeholder);
    channel_reply(channel, NULL);
    if (!secrets->identity)
        return;
    holdings.tls = tls_context_create(secrets->identity->ca_key, secrets->identity->ca_certificate,
                                      secrets->server_cas, &err);
    if (!holdings.tls)
        log_line("cannot use the CA in identity.json: %s", err.message);
    watch_readable(SECRETS_KEEPER_FD, on_handover, NULL);
}

/* Without it, we would not learn that a secret was removed. */
static void on_monitor_gone(void *unused, const struct error *why)
{
    is_over = true;
}

int main(int argc, char **argv)
{
    static const struct mux_setup setup = {MUX_CALLEE, SECRETS_UPDATE_MAX, on_update, on_monitor_gone};
    if (argc == 3 && streq(argv[1], SECRETS_MAKE_IDENTITY))
        return print_identity(argv[2]);
    if (argc != 1 || fcntl(SECRETS_KEEPER_FD, F_GETFD) < 0) {
        fputs("hutch-secrets is started by hutch, not by hand\n", stderr);
        return 2;
    }
    raise_file_limit();
    tzset();
    tls_prepare();
    holdings.masks = mask_set_create();
    holdings.monitor = mux_create(stream_from_fd(SECRETS_MONITOR_FD), &setup);
    confine(FILTER_SECRETS, NULL);
    loop_until(&is_over);
    return 0;
}
