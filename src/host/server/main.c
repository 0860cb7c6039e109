/* hutch-serve: the life of `hutch serve`, which needs libraries that `hutch` itself does not link. */
#include "host/cmdline/cmdline.h"
#include "host/cmdline/output.h"
#include "host/sandbox/sandbox.h"
#include "host/server/core/leases.h"
#include "host/server/core/perform.h"
#include "host/server/core/policy.h"
#include "host/server/core/pool.h"
#include "host/server/core/server.h"
#include "host/server/router.h"
#include "lib/base/file.h"
#include "model/options/origin.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FAREWELL_MS = 30000
};

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

/* A private server has no address, and its one caller may do all that the user may. */
static int check_private_options(const json_t *arguments, struct error *err)
{
    static const char *const unused[] = {
        "listen",      "tls_cert",     "tls_key",         "behind_tls_proxy", "public_url",   "max_sandboxes",
        "allow_mount", "allow_secret", "allow_host_port", "allow_placement",  "allow_private"};
    FOR_EACH(name, unused) {
        if (!json_object_get(arguments, *name))
            continue;
        AUTO_FREE char *label = param_label(param_find(operation_find("serve")->params, *name)
                                                ?: param_find(sandbox_options, *name));
        return fail(err, ERR_INVALID_ARGUMENT, "%s has no effect with --private", label);
    }
    return 0;
}

static int configure(json_t *arguments, struct error *err)
{
    server.defaults = params_select(sandbox_options, arguments, false);
    record_read(&args_serve_record, arguments, &server.args, NULL);
    RECORD_FROM(args_sandbox_options, options, arguments);
    server.is_private = server.args.private;
    server.is_trusted = server.is_private || options.trust;
    if (server.is_private && check_private_options(arguments, err) < 0)
        return -1;
    if (options.public_url && origin_parse_public(options.public_url, &server.public_origin, err) < 0)
        return error_prefix(err, "--public-url");
    /* These two are the server's own. */
    json_object_del(server.defaults, "public_url");
    json_object_del(server.defaults, "trust");
    server.http = http_server_create((size_t)server.args.max_connections, router_serve, NULL);
    raise_file_limit();
    const struct sandbox_wish trial = {"serve", .options = server.defaults};
    return sandbox_check(&trial, true, err) ?: allowances_load(err) ?: pools_begin(err);
}

/* The link signs in, so only a terminal gets it. */
static void announce_dashboard(const char *origin)
{
    if (!isatty(STDOUT_FILENO))
        return;
    AUTO_BUF struct buf key = {0};
    for (const unsigned char *byte = (const unsigned char *)server.key; *byte; byte++)
        buf_printf(&key, isalnum(*byte) || *byte == '_' ? "%c" : "%%%02X", *byte);
    output_text("the dashboard is at %s/#key=%s\n", server.public_origin ?: origin, buf_text(&key));
}

static int start_listening(struct error *err)
{
    AUTO_FREE char *key_file = NULL, *address = NULL;
    if ((server.is_private ? listen_privately(&address, err)
                           : key_load(&key_file, err) ?: listen_on_network(&address, err)) < 0)
        return -1;
    if (output_is_json() || server.is_private) {
        AUTO_JSON json_t *facts = json_pack("{s:s, s:o*}", server.is_private ? "socket" : "url", address,
                                            "key_file", key_file ? json_text(key_file) : NULL);
        json_dumpf(facts, stdout, JSON_COMPACT);
        putchar('\n');
    } else {
        output_text("listening on %s\nthe key is in %s\n", address, key_file ?: "HUTCH_API_KEY");
        announce_dashboard(address);
    }
    return 0;
}

/* A sandbox that is still being made must be there before its lease can be ended. */
static void wind_down(void)
{
    bool late = false;
    struct timer *deadline = timer_after(FAREWELL_MS, set_flag, &late);
    for (leases_end(); perform_count() > 0 && !late; leases_end())
        loop_turn();
    timer_destroy(deadline);
}

static int serve_run(json_t *arguments, struct error *err)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    static bool stopping;
    FOR_EACH(number, signals)
        watch_signal(*number, set_flag, &stopping);
    if (configure(arguments, err) < 0 || start_listening(err) < 0) {
        listen_stop();
        return -1;
    }
    /* Whoever started it may be waiting to learn its address. */
    stopping = output_check_written() < 0;
    int status = stopping ? EXIT_FAILURE : 0;
    /* The program that started a private server holds the other end of its input. */
    struct watch *owner = server.is_private ? watch_readable(STDIN_FILENO, set_flag, &stopping) : NULL;
    if (!server.is_private)
        leases_sweep();
    loop_until(&stopping);
    watch_destroy(owner);
    listen_stop();
    pools_end();
    wind_down();
    return status;
}

int main(int argc, char **argv)
{
    static const struct verb verbs[] = {{"serve", serve_run, .many_descriptors = true}, {0}};
    return cmdline_main(argc, argv, verbs);
}
