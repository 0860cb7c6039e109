#include "host/image/sources.h"

#include "host/image/settings.h"
#include "lib/base/file.h"
#include "lib/base/record.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#define SYSTEM_CONF "/etc/containers/registries.conf"
#define DOCKER_HUB "docker.io" /* what Docker's mirrors stand for */

// clang-format off
RECORD(mirror_conf, (TEXT, location, .otherwise_text = ""), (TEXT, rule, .key = "pull-from-mirror", .otherwise_text = "all"));
RECORD(registry_conf,
    (TEXT, prefix, .otherwise_text = ""),
    (TEXT, location, .otherwise_text = ""),
    (BOOL, blocked),
    (BOOL, digest_only, .key = "mirror-by-digest-only"),
    (LIST(mirror_conf), mirror));
RECORD(registries_conf, (JSON, aliases), (JSON, hosts, .key = "unqualified-search-registries"), (JSON, registry));
// clang-format on

struct search {
    const struct reference *wanted;
    struct sources *sources;
    json_t *aliases;    /* short name: full name */
    json_t *registries; /* prefix: its [[registry]] table */
    json_t *hosts;      /* for short names without an alias */
    size_t registry;    /* counts those that are searched */
    const char *origin; /* HOST/REPOSITORY, if all that is added now is a mirror of that */
};

/* What a file sets replaces what earlier ones did. */
static int read_conf(struct search *search, const char *path, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (file_read(AT_FDCWD, path, SETTINGS_FILE_MAX, &text, err) < 0)
        return -1;
    AUTO_JSON json_t *conf = toml_parse(buf_text(&text), err);
    if (!conf)
        return error_prefix(err, "%s", path);
    RECORD_FROM(registries_conf, file, conf);
    json_object_update(search->aliases, file.aliases);
    if (file.hosts) {
        json_array_clear(search->hosts);
        json_array_extend(search->hosts, file.hosts);
    }
    size_t i;
    json_t *table;
    json_array_foreach(file.registry, i, table) {
        RECORD_FROM(registry_conf, registry, table);
        json_object_set(search->registries, *registry.prefix ? registry.prefix : registry.location, table);
    }
    return 0;
}

static int read_drop_ins(struct search *search, const char *path, struct error *err)
{
    AUTO_FREE char *pattern = xasprintf("%s.d/*.conf", path);
    glob_t found = {0};
    int result = 0;
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc && result == 0; i++)
            result = read_conf(search, found.gl_pathv[i], err);
    globfree(&found);
    return result;
}

/* A user's own file hides the system's, with its drop-ins. */
static int read_confs(struct search *search, struct error *err)
{
    const char *chosen = getenv_nonempty("CONTAINERS_REGISTRIES_CONF");
    if (chosen)
        return read_conf(search, chosen, err);
    AUTO_FREE char *own = settings_path("XDG_CONFIG_HOME", ".config", "containers/registries.conf");
    const char *first = own && access(own, F_OK) == 0 ? own : SYSTEM_CONF;
    if ((access(first, F_OK) == 0 && read_conf(search, first, err) < 0) ||
        read_drop_ins(search, first, err) < 0)
        return -1;
    return own && first != own ? read_drop_ins(search, own, err) : 0;
}

/* Both are HOST/REPOSITORY. */
static int add(struct search *search, const char *name, const char *origin, struct error *err)
{
    struct sources *sources = search->sources;
    if (sources->count == SOURCES_MAX)
        return fail(err, ERR_TOO_LARGE, "the settings give more than %d places to look in", SOURCES_MAX);
    struct source *source = &sources->list[sources->count];
    origin = search->origin ?: origin;
    *source = (struct source){.is_mirror = !streq(name, origin), .registry = search->registry};
    if (reference_move(search->wanted, origin, &source->origin, err) < 0)
        return error_prefix(err, "the registry settings lead to \"%s\"", origin);
    if (reference_move(search->wanted, name, &source->location, err) < 0)
        return error_prefix(err, "the registry settings lead to \"%s\"", name);
    sources->count++;
    return 0;
}

/* What follows the prefix in HOST/REPOSITORY, or NULL if it does not apply. */
static const char *after_registry_prefix(const char *name, const char *prefix)
{
    if (after_prefix(prefix, "*.")) {
        size_t host = strcspn(name, "/"), suffix = strlen(prefix + 1);
        return host > suffix && after_prefix(name + host - suffix, prefix + 1) ? name + host : NULL;
    }
    const char *rest = after_prefix(name, prefix);
    return rest && (!*rest || *rest == '/') ? rest : NULL;
}

/* Adds the mirrors of HOST/REPOSITORY, and then its own location. */
static int add_full_name(struct search *search, const char *name, struct error *err)
{
    const char *longest = "", *prefix;
    json_t *table;
    json_object_foreach(search->registries, prefix, table)
        if (strlen(prefix) > strlen(longest) && after_registry_prefix(name, prefix))
            longest = prefix;
    if (!*longest)
        return add(search, name, name, err);
    RECORD_FROM(registry_conf, registry, json_object_get(search->registries, longest));
    if (registry.blocked)
        return fail(err, ERR_DENIED, "registries.conf blocks %s", longest);
    const char *rest = after_registry_prefix(name, longest);
    AUTO_FREE char *origin = *registry.location ? xasprintf("%s%s", registry.location, rest) : xstrdup(name);
    FOR_EACH_ITEM(mirror, registry.mirror) {
        const char *rule = registry.digest_only ? "digest-only" : mirror->rule;
        AUTO_FREE char *mirrored = xasprintf("%s%s", mirror->location, rest);
        if (!streq(rule, *search->wanted->digest ? "tag-only" : "digest-only") &&
            add(search, mirrored, origin, err) < 0)
            return -1;
    }
    return add(search, origin, origin, err);
}

/* `place` is HOST[/NAMESPACE], or that as a URL. */
static int add_under(struct search *search, const char *place, const char *namespace, struct error *err)
{
    place = after_prefix(place, "https://") ?: after_prefix(place, "http://") ?: place;
    int length = (int)strlen(place);
    while (length > 0 && place[length - 1] == '/')
        length--;
    AUTO_FREE char *name = xasprintf("%.*s/%s%s", length, place, namespace, search->wanted->repository);
    return add_full_name(search, name, err);
}

/* By Docker's convention, a name of one word stands for library/NAME. */
static const char *implied_namespace(const struct search *search)
{
    return strchr(search->wanted->repository, '/') ? "" : "library/";
}

static int add_searched(struct search *search, const char *place, struct error *err)
{
    search->registry++;
    if (add_under(search, place, "", err) < 0)
        return -1;
    return *implied_namespace(search) ? add_under(search, place, implied_namespace(search), err) : 0;
}

static int add_docker_mirrors(struct search *search, struct error *err)
{
    AUTO_FREE char *own = settings_path("XDG_CONFIG_HOME", ".config", "docker/daemon.json");
    const char *path = own && access(own, F_OK) == 0 ? own : "/etc/docker/daemon.json";
    AUTO_JSON json_t *daemon = NULL;
    if (access(path, R_OK) == 0 && settings_read_json(path, &daemon, err) < 0)
        return -1;
    AUTO_FREE char *origin =
        xasprintf(DOCKER_HUB "/%s%s", implied_namespace(search), search->wanted->repository);
    struct search mirrors = *search;
    mirrors.registry++;
    mirrors.origin = origin;
    size_t i;
    json_t *mirror;
    json_array_foreach(json_object_get(daemon, "registry-mirrors"), i, mirror)
        if (add_under(&mirrors, json_string_value(mirror) ?: "", implied_namespace(search), err) < 0)
            return -1;
    return 0;
}

static int add_short_name(struct search *search, struct error *err)
{
    const char *chosen = getenv_nonempty("HUTCH_REGISTRY");
    if (chosen)
        return add_searched(search, chosen, err);
    const char *alias = json_get_string(search->aliases, search->wanted->repository, "");
    if (*alias && add_full_name(search, alias, err) < 0)
        return -1;
    for (size_t i = 0; !*alias && i < json_array_size(search->hosts); i++)
        if (add_searched(search, json_string_value(json_array_get(search->hosts, i)) ?: "", err) < 0)
            return -1;
    if (add_docker_mirrors(search, err) < 0)
        return -1;
    if (search->sources->count > 0)
        return 0;
    fail(err, ERR_INVALID_ARGUMENT, "\"%s\" names no registry, and this machine's settings give none for it",
         search->wanted->repository);
    return error_hint(err, "write REGISTRY/%s, or set HUTCH_REGISTRY to the registry's host",
                      search->wanted->repository);
}

int sources_find(const struct reference *wanted, struct sources *sources, struct error *err)
{
    AUTO_JSON json_t *aliases = json_object();
    AUTO_JSON json_t *registries = json_object();
    AUTO_JSON json_t *hosts = json_array();
    struct search search = {wanted, sources, aliases, registries, hosts};
    sources->count = 0;
    if (read_confs(&search, err) < 0)
        return -1;
    return *wanted->host ? add_under(&search, wanted->host, "", err) : add_short_name(&search, err);
}
