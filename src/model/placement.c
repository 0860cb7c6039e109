#include "model/placement.h"

#include "lib/base/text.h"

static const struct placement_kind kinds[] = {
    {"local", .provides = PROVIDES_MOUNTS | PROVIDES_NESTING | PROVIDES_LIMITS | PROVIDES_IMAGES |
                          PROVIDES_POLICY | PROVIDES_COPIES | PROVIDES_ISOLATION | PROVIDES_HOST_PROGRAMS |
                          PROVIDES_DIRECT_LINK | PROVIDES_QUICK_CALLS | PROVIDES_STATE_HERE},
    {"docker", "docker://", "docker://CONTAINER"},
    {"podman", "podman://", "podman://CONTAINER"},
    {"ssh", "ssh://", "ssh://[USER@]HOST[:PORT]",
     PROVIDES_NESTING | PROVIDES_LIMITS | PROVIDES_POLICY | PROVIDES_ISOLATION},
    {"kubernetes", "k8s://", "k8s://[CONTEXT]/NAMESPACE",
     PROVIDES_OWN_IMAGES | PROVIDES_LIMITS | PROVIDES_POLICY | PROVIDES_RUNTIME_CLASS | PROVIDES_OWN_PLACE},
    {"exec", "exec:", "exec:COMMAND"},
};

const struct placement_kind *placement_kind_find(const char *on, struct error *err)
{
    AUTO_BUF struct buf known = {0};
    FOR_EACH(kind, kinds) {
        if (kind->scheme ? strncasecmp(on, kind->scheme, strlen(kind->scheme)) == 0 : streq(on, kind->name))
            return kind;
        buf_printf(&known, "%s%s", known.length ? ", " : "", kind->usage ?: kind->name);
    }
    fail(err, ERR_INVALID_ARGUMENT, "there is no placement \"%s\"", on);
    error_hint(err, "--on takes: %s", buf_text(&known));
    return NULL;
}

const char *site_on(const struct site *site)
{
    return site->settings->placement;
}

const char *site_address(const struct site *site)
{
    return site_on(site) + strlen(site_kind(site)->scheme ?: "");
}

const struct placement_kind *site_kind(const struct site *site)
{
    static const struct placement_kind unknown = {"unknown"};
    return placement_kind_find(site_on(site), IGNORE_ERROR) ?: &unknown;
}

bool site_provides(const struct site *site, unsigned capabilities)
{
    return (site_kind(site)->provides & capabilities) == capabilities;
}

bool runs_an_image(const struct site *site)
{
    return site->settings->image && !site->settings->image->host;
}

bool runs_host_system(const struct site *site)
{
    return site_provides(site, PROVIDES_HOST_PROGRAMS) && !runs_an_image(site);
}

bool is_adopted(const struct site *site)
{
    return !site_provides(site, PROVIDES_ISOLATION);
}

int hint_to_install(const struct site *site, const char *packages, const char *kind, struct error *err)
{
    if (site_provides(site, PROVIDES_OWN_IMAGES))
        return error_hint(
            err, "use a --template that has them; on Debian, its recipe needs: apt-get install %s", packages);
    if (!site_provides(site, PROVIDES_HOST_PROGRAMS))
        return error_hint(err, "install them where the sandbox runs; on Debian, as root: apt-get install %s",
                          packages);
    if (runs_an_image(site))
        return error_hint(
            err,
            "run `hutch image build %s` and give a new sandbox that --template, or install in this one: %s",
            kind, packages);
    return error_hint(err, "sudo apt-get install %s; or run `hutch image build %s` and use that --template",
                      packages, kind);
}
