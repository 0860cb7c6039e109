#include "keeper/lease.h"

#include "io/loop.h"

#include <sys/param.h>

#define ENDS "lease_ends_ms" /* in the runtime: since 1970, or 0 while the lease is suspended */

static struct timer *timer;

static int64_t length_ms(const struct keeper *keeper)
{
    return json_get_integer(keeper->guest.site.config, "lease_ms", 0);
}

static void on_expired(void *context)
{
    struct keeper *keeper = context;
    if (!keeper->stopping)
        fail(&keeper->failure, ERR_NOT_FOUND, "the lease of sandbox \"%s\" has run out",
             keeper->guest.site.name);
    keeper_stop(keeper);
}

static void end_at(struct keeper *keeper, int64_t moment_ms)
{
    timer = timer ?: timer_new(on_expired, keeper);
    timer_stop(timer);
    if (keeper->stopping)
        return;
    json_object_set_new(keeper->runtime, ENDS, json_integer(moment_ms));
    keeper_save(keeper);
    if (moment_ms)
        timer_start(timer, moment_ms - loop_wall_clock());
}

void lease_begin(struct keeper *keeper)
{
    if (length_ms(keeper) && !timer)
        end_at(keeper, loop_wall_clock() + length_ms(keeper));
}

void lease_restore(struct keeper *keeper)
{
    if (length_ms(keeper))
        end_at(keeper, json_get_integer(keeper->runtime, ENDS, loop_wall_clock() + length_ms(keeper)));
}

void lease_restart(struct keeper *keeper)
{
    end_at(keeper, length_ms(keeper) ? loop_wall_clock() + length_ms(keeper) : 0);
}

void lease_hold(struct keeper *keeper)
{
    lease_restart(keeper);
    timer_stop(timer);
}

int64_t lease_left_ms(const struct keeper *keeper)
{
    if (!length_ms(keeper))
        return 0;
    int64_t now = loop_wall_clock(), ends = json_get_integer(keeper->runtime, ENDS, now + length_ms(keeper));
    return ends ? MAX(ends - now, 0) : -1;
}

void lease_describe(const struct keeper *keeper, json_t *status)
{
    if (length_ms(keeper))
        json_object_update_new(status, json_pack("{s:I, s:O*}", "lease_ms", (json_int_t)length_ms(keeper),
                                                 ENDS, json_object_get(keeper->runtime, ENDS)));
}

void handle_renew(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct error err;
    if (keeper->stopping && keeper_refusal(keeper, &err)) {
        channel_fail(client, &err);
        return;
    }
    if (!length_ms(keeper)) {
        fail(&err, ERR_INVALID_ARGUMENT, "sandbox \"%s\" has no lease: it stays until it is removed",
             keeper->guest.site.name);
        channel_fail(client, &err);
        return;
    }
    int64_t from_now = json_get_integer(arguments, "lease_ms", length_ms(keeper));
    end_at(keeper, json_get_bool(arguments, "suspend") ? 0 : loop_wall_clock() + from_now);
    json_t *result = json_object();
    lease_describe(keeper, result);
    channel_reply(client, result);
}
