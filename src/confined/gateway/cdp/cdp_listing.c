#include "confined/gateway/cdp/cdp_route.h"

#include "lib/base/foreign_json.h"

#include <string.h>

static void rewrite_target(json_t *target, const char *base)
{
    /* These open a front end on another site, which the gateway refuses and must not give its token. */
    json_object_del(target, "devtoolsFrontendUrl");
    json_object_del(target, "devtoolsFrontendUrlCompat");

    const char *url = json_get_string(target, "webSocketDebuggerUrl", NULL);
    if (url)
        json_object_set_new(target, "webSocketDebuggerUrl",
                            json_sprintf("%s%s", base, strstr(url, "/devtools/page/") ?: ""));
}

char *cdp_listing_rewrite(const char *body, size_t length, const char *base)
{
    AUTO_JSON json_t *listing =
        json_has_too_many_values(body, length) ? NULL : json_load_foreign(body, length);
    if (!listing)
        return NULL;
    rewrite_target(listing, base);
    size_t index;
    json_t *target;
    json_array_foreach(listing, index, target)
        rewrite_target(target, base);
    return json_dumps(listing, JSON_COMPACT);
}
