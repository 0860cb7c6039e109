#include "host/placement/system.h"

#include "host/placement/transport.h"

bool is_adopted(const struct site *site)
{
    const struct transport *transport = site_placement(site, &(struct error){0})->transport;
    return transport && !transport->isolates;
}

bool runs_an_image(const struct site *site)
{
    const json_t *image = json_object_get(site->config, "image");
    return image && !json_get_bool(image, "host");
}

int hint_to_install(const struct site *site, const char *packages, const char *kind, struct error *err)
{
    const struct placement *placement = site_placement(site, &(struct error){0});
    if (placement->provides & PROVIDES_OWN_IMAGES)
        return error_hint(
            err, "use a --template that has them; on Debian, its recipe needs: apt-get install %s", packages);
    if (placement->transport)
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
