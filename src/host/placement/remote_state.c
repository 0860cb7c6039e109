#include "host/placement/remote_state.h"

#include "lib/base/text.h"

#include <sys/random.h>
#include <unistd.h>

#define STATE_FILE "remote.json"

enum {
    STATE_VERSION = 1
};

struct remote_state remote_state_load(const struct site *site)
{
    AUTO_JSON json_t *json = NULL;
    struct remote_state state;
    json_read_file(site->dir_fd, STATE_FILE, STATE_VERSION, &json, IGNORE_ERROR);
    record_read(&remote_state_record, json, &state, NULL);
    return state;
}

static char *make_id(const struct site *site)
{
    uint64_t random = 0;
    if (getrandom(&random, sizeof(random), 0) < 0)
        abort();
    return xasprintf("%.40s-%012llx", site->name, (unsigned long long)(random >> 16));
}

int remote_state_save(const struct site *site, const char *state, const char *detail, struct error *err)
{
    AUTO_RECORD struct remote_state last = remote_state_load(site);
    AUTO_FREE char *id = last.id ? xstrdup(last.id) : make_id(site);
    AUTO_JSON json_t *json = RECORD_JSON(remote_state, .version = STATE_VERSION, id, state, detail);
    return json_write_file(site->dir_fd, STATE_FILE, json, true, err);
}

bool remote_state_is(const struct site *site, const char *state)
{
    AUTO_RECORD struct remote_state last = remote_state_load(site);
    return last.state && streq(last.state, state);
}

char *remote_id(const struct site *site)
{
    AUTO_RECORD struct remote_state last = remote_state_load(site);
    return xstrdup(last.id ?: "none");
}

void remote_forget(const struct site *site)
{
    unlinkat(site->dir_fd, STATE_FILE, 0);
}
