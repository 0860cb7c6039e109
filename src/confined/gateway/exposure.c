#include "confined/gateway/exposure.h"

#include "lib/base/text.h"

#include <strings.h>

void exposure_init(struct exposure *exposure, int port, const struct config *config)
{
    *exposure = (struct exposure){.port = port};
    if (config->public_url) {
        exposure->public_origin = xstrdup(config->public_url);
        exposure->public_host = after_prefix(exposure->public_origin, "https://");
    }
    struct buf ancestors = {0};
    for (const char *const *origin = config->embed_origins; origin && *origin; origin++)
        buf_printf(&ancestors, "%s%s", ancestors.data ? " " : "", *origin);
    exposure->frame_ancestors = ancestors.data ? buf_take(&ancestors) : NULL;
}

struct exposure exposure_through_server(const struct exposure *own, const char *handle,
                                        const char *https_host)
{
    char *origin = https_host ? xasprintf("https://%s", https_host) : NULL;
    return (struct exposure){
        .port = own->port,
        .public_origin = origin,
        .public_host = origin ? after_prefix(origin, "https://") : NULL,
        .frame_ancestors = own->frame_ancestors ? xstrdup(own->frame_ancestors) : NULL,
        .handle = handle ? xstrdup(handle) : NULL,
    };
}

struct exposure exposure_copy(const struct exposure *exposure)
{
    return exposure_through_server(exposure, exposure->handle, exposure->public_host);
}

void exposure_finish(struct exposure *exposure)
{
    free(exposure->public_origin);
    free(exposure->frame_ancestors);
    free(exposure->handle);
}

char *exposure_origin(const struct exposure *exposure)
{
    return exposure->public_host ? xstrdup(exposure->public_origin)
                                 : xasprintf("http://127.0.0.1:%d", exposure->port);
}

bool exposure_is_public_host(const struct exposure *exposure, const char *host)
{
    /* Proxies differ in whether they pass the port on. */
    size_t length = strcspn(host, ":");
    return exposure->public_host && length == strcspn(exposure->public_host, ":") &&
           strncasecmp(host, exposure->public_host, length) == 0;
}

void exposure_add_page_headers(const struct exposure *exposure, struct http_head *response)
{
    const char *allowed = exposure->frame_ancestors;
    AUTO_FREE char *policy = exposure->handle ? xasprintf("frame-ancestors 'self' %s", allowed ?: "")
                                              : xasprintf("frame-ancestors %s", allowed ?: "'none'");
    http_add(response, "Content-Security-Policy", policy);
    http_set(response, "Referrer-Policy", "no-referrer");
    http_set(response, "Cache-Control", "no-store");
    http_set(response, "X-Content-Type-Options", "nosniff");
}
