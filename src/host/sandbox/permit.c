#include "host/sandbox/permit.h"

#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <nettle/sha2.h>
#include <sys/stat.h>
#include <unistd.h>

#define PERMITS_FIFO "permits"

enum {
    PERMITS_MAX = 1024 /* the oldest then lapses, but a lasting one only if all are */
};

enum subject {
    LASTING,
    OF_RULES,
    OF_LIFETIME
};

struct permit {
    uint8_t digest[SHA256_DIGEST_SIZE], subject;
};

static const struct kind {
    const char *operation;
    enum subject subject;
    bool is_exact; /* the permit is for these arguments alone */
} kinds[] = {{"net_allow", OF_RULES, true},
             {"net_deny", OF_RULES, true},
             {"net_rm", OF_RULES, true},
             {"net_set", OF_RULES, true},
             {"spare_claim", OF_LIFETIME, true},
             {"claim", OF_LIFETIME},
             {"release", OF_LIFETIME},
             {"browser_start"},
             {"desktop_start"},
             {"ide_start"}};

static struct permit granted[PERMITS_MAX]; /* in the monitor, the oldest first */
static size_t granted_count;

/* Steals `detail`. */
static struct permit permit_for(enum subject subject, const char *name, json_t *detail)
{
    AUTO_JSON json_t *both = json_pack("[so?]", name, detail);
    AUTO_FREE char *text = json_dumps(both, JSON_COMPACT | JSON_SORT_KEYS);
    struct permit permit = {.subject = (uint8_t)subject};
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, strlen(text), (const uint8_t *)text);
    sha256_digest(&hash, sizeof(permit.digest), permit.digest);
    return permit;
}

static const struct kind *find_kind(const char *operation)
{
    FOR_EACH(kind, kinds)
        if (streq(kind->operation, operation))
            return kind;
    return NULL;
}

/* A keeper drops null members, and the sandbox's name goes without saying. */
static struct permit permit_for_request(const struct kind *kind, const json_t *arguments)
{
    json_t *chosen = json_object(), *value;
    const char *key;
    json_object_foreach((json_t *)arguments, key, value)
        if (kind->is_exact && !json_is_null(value) && !streq(key, "name"))
            json_object_set(chosen, key, value);
    return permit_for(kind->subject, kind->operation, chosen);
}

/* Returns how many there are. */
static size_t list_permits(const char *operation, const json_t *arguments, struct permit permits[4])
{
    static const char *const parameters[] = {"profile_id", "program", "host_program"};
    size_t count = 0;
    if (!find_kind(operation))
        return 0;
    permits[count++] = permit_for_request(find_kind(operation), arguments);
    FOR_EACH(name, parameters) {
        AUTO_FREE char *value = json_to_bytes(json_object_get(arguments, *name));
        if (value)
            permits[count++] = permit_for(LASTING, *name, json_bytes(value));
    }
    return count;
}

void permit_request(const char *sandbox, const char *operation, const json_t *arguments)
{
    struct permit permits[4];
    size_t count = list_permits(operation, arguments, permits);
    AUTO_SITE struct site site = SITE_INIT;
    if (count == 0 || site_open(&site, sandbox, false, IGNORE_ERROR) < 0)
        return;
    /* Also for reading, so that there is no SIGPIPE if the monitor has gone. */
    AUTO_FD int fd = openat(site.dir_fd, PERMITS_FIFO, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    write_all(fd, permits, count * sizeof(*permits));
}

int permits_open(const struct site *site, struct error *err)
{
    int fd = mkfifoat(site->dir_fd, PERMITS_FIFO, 0600) < 0 && errno != EEXIST
                 ? -1
                 : openat(site->dir_fd, PERMITS_FIFO, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? fail_errno(err, "cannot make a FIFO in the folder of sandbox \"%s\"", site->name) : fd;
}

/* Its index, or granted_count. */
static size_t find(struct permit permit)
{
    size_t index = 0;
    while (index < granted_count && memcmp(&granted[index], &permit, sizeof(permit)) != 0)
        index++;
    return index;
}

static void take_out(size_t index)
{
    memmove(granted + index, granted + index + 1, (--granted_count - index) * sizeof(*granted));
}

static void grant(struct permit permit)
{
    size_t oldest = 0;
    if (permit.subject == LASTING && find(permit) < granted_count)
        return;
    while (oldest < granted_count && granted[oldest].subject == LASTING)
        oldest++;
    if (granted_count == PERMITS_MAX)
        take_out(oldest % PERMITS_MAX);
    granted[granted_count++] = permit;
}

void permits_collect(int fd)
{
    for (struct permit permit; read(fd, &permit, sizeof(permit)) == sizeof(permit);)
        grant(permit);
}

void permits_grant(const char *operation, const json_t *arguments)
{
    struct permit permits[4];
    for (size_t i = 0, count = list_permits(operation, arguments, permits); i < count; i++)
        grant(permits[i]);
}

static int refuse(const char *what, struct error *err)
{
    fail(err, ERR_DENIED, PERMIT_LACKING " %.200s", what);
    return error_hint(err, "give the command that named it again");
}

int permit_spend(const char *operation, const json_t *arguments, struct error *err)
{
    const struct kind *kind = find_kind(operation);
    size_t index = kind ? find(permit_for_request(kind, arguments)) : granted_count;
    if (index == granted_count)
        return refuse(operation, err);
    for (index++; kind->subject != LASTING && index-- > 0;)
        if (granted[index].subject == kind->subject)
            take_out(index);
    return 0;
}

int permit_check(const char *parameter, const char *value, struct error *err)
{
    return find(permit_for(LASTING, parameter, json_bytes(value))) < granted_count ? 0 : refuse(value, err);
}
