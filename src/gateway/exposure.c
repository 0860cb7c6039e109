#include "gateway/exposure.h"

#include "base/text.h"

#include <strings.h>

void exposure_init(struct exposure *exposure, int port, const json_t *config)
{
    *exposure = (struct exposure){.port = port};
    const char *public_url = json_get_string(config, "public_url", NULL);
    if (public_url) {
        exposure->public_origin = xstrdup(public_url);
        exposure->public_host = after_prefix(exposure->public_origin, "https://");
    }
    struct buf ancestors = {0};
    size_t index;
    json_t *origin;
    json_array_foreach(json_object_get(config, "embed_origins"), index, origin)
        buf_printf(&ancestors, "%s%s", index > 0 ? " " : "", json_string_value(origin) ?: "");
    exposure->frame_ancestors = ancestors.data ? buf_take(&ancestors) : NULL;
}

void exposure_finish(struct exposure *exposure)
{
    free(exposure->public_origin);
    free(exposure->frame_ancestors);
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
    AUTO_FREE char *policy = xasprintf("frame-ancestors %s", exposure->frame_ancestors ?: "'none'");
    http_add(response, "Content-Security-Policy", policy);
    http_set(response, "Referrer-Policy", "no-referrer");
    http_set(response, "Cache-Control", "no-store");
    http_set(response, "X-Content-Type-Options", "nosniff");
}
