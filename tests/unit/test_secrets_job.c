/* What the secrets proxy makes of a keeper's word. */
#include "seeded.h"

#include "confined/secrets/connection.h"

#include <sys/socket.h>

struct outcome {
    bool is_known, is_taken;
};

static struct holdings holdings;

static void on_progress(void *context, json_t *message)
{
    *(struct outcome *)context = (struct outcome){true, true};
}

static void on_refused(void *context, json_t *result, const struct error *err)
{
    *(struct outcome *)context = (struct outcome){true, false};
}

static bool takes(struct mux *keeper, const char *destination, enum protocol protocol)
{
    struct outcome outcome = {0};
    struct channel *job =
        channel_open(keeper, RECORD_JSON(secrets_job, .destination = destination, .protocol = protocol));
    channel_watch(job, on_progress, on_refused, &outcome);
    loop_until(&outcome.is_known);
    if (outcome.is_taken)
        channel_cancel(job);
    return outcome.is_taken;
}

static void tls_is_ended_only_for_the_hosts_of_secrets(void **state)
{
    static const struct {
        const char *destination;
        enum protocol protocol;
        bool is_taken;
    } cases[] = {
        {"api.test:443", PROTOCOL_TLS, true}, {"api.test:444", PROTOCOL_TLS},
        {"other.test:443", PROTOCOL_TLS},     {"other.test:80", PROTOCOL_HTTP, true},
        {"api.test", PROTOCOL_TLS},           {NULL, PROTOCOL_OTHER},
    };
    static const char *const hosts[] = {"api.test:443", NULL};
    static struct grant grant = {.secret.hosts = hosts};
    static struct mux *keepers[COUNT(cases)];
    AUTO_FREE char *key = NULL;
    AUTO_FREE char *certificate = NULL;
    struct error err;
    assert_int_equal(tls_make_authority("box", &key, &certificate, &err), 0);
    holdings = (struct holdings){.secrets.grants = {&grant, 1},
                                 .masks = mask_set_create(),
                                 .tls = tls_context_create(key, certificate, "", &err)};
    FOR_EACH(item, cases) {
        int ends[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        connection_start(&holdings, ends[1], -1);
        struct mux *keeper = keepers[item - cases] =
            mux_create(stream_from_fd(ends[0]), &(struct mux_setup){MUX_CALLER, SECRETS_JOB_MAX});
        assert_int_equal(takes(keeper, item->destination, item->protocol), item->is_taken);
        assert_false(takes(keeper, "api.test:443", PROTOCOL_TLS)); /* a socket takes one */
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(tls_is_ended_only_for_the_hosts_of_secrets)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
