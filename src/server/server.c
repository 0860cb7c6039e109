/* The server's life. */
#include "server/server.h"

#include "api/sandbox.h"
#include "base/file.h"
#include "front/output.h"
#include "server/dashboard.h"
#include "server/leases.h"
#include "server/listen.h"
#include "server/perform.h"
#include "server/policy.h"
#include "server/pool.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FAREWELL_MS = 30000
};

struct server server;

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

static int configure(json_t *arguments, struct error *err)
{
    server.options = params_select(operation_find("serve")->params, arguments, true);
    server.defaults = params_select(sandbox_options, arguments, false);
    server.is_private = json_get_bool(arguments, "private");
    server.is_trusted = server.is_private || json_get_bool(arguments, "trust");
    /* These two are the server's own. */
    json_object_set(server.options, "public_url", json_object_get(arguments, "public_url"));
    json_object_del(server.defaults, "public_url");
    json_object_del(server.defaults, "trust");
    server.http = http_server_create((size_t)json_get_integer(server.options, "max_connections", 0),
                                     serve_request, NULL);
    raise_file_limit();
    const struct sandbox_wish trial = {"serve", .options = server.defaults};
    return sandbox_check(&trial, true, err) ?: policy_load(err) ?: pools_begin(err);
}

static int open_doors(struct error *err)
{
    AUTO_JSON json_t *facts = json_object();
    AUTO_FREE char *key_file = NULL;
    if ((server.is_private ? listen_privately(facts, err)
                           : key_load(&server.key, &key_file, err) ?: listen_on_network(facts, err)) < 0)
        return -1;
    if (key_file)
        json_object_set_new(facts, "key_file", json_text(key_file));
    if (output_is_json() || server.is_private) {
        json_dumpf(facts, stdout, JSON_COMPACT);
        putchar('\n');
    } else {
        output_text("listening on %s\nthe key is in %s\n", json_get_string(facts, "url", ""),
                    key_file ?: "HUTCH_API_KEY");
        dashboard_announce(json_get_string(facts, "url", ""));
    }
    fflush(stdout);
    return 0;
}

/* A sandbox that is still being made must be there before it can be removed. */
static void wind_down(void)
{
    bool late = false;
    struct timer *deadline = timer_new(set_flag, &late);
    timer_start(deadline, FAREWELL_MS);
    for (leases_end(); perform_count() > 0 && !late; leases_end())
        loop_turn();
    timer_destroy(deadline);
}

int serve_run(json_t *arguments)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    static bool stopping;
    struct error err;
    FOR_EACH(number, signals)
        watch_signal(*number, set_flag, &stopping);
    if (configure(arguments, &err) < 0 || open_doors(&err) < 0) {
        listen_stop();
        return output_failure(&err);
    }
    /* The program that started a private server holds the other end of its input. */
    struct watch *owner = server.is_private ? watch_readable(STDIN_FILENO, set_flag, &stopping) : NULL;
    loop_until(&stopping);
    watch_destroy(owner);
    listen_stop();
    pools_end();
    wind_down();
    return 0;
}
