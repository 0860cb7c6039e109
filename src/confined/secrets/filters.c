#include "confined/secrets/filters.h"

/* From the client to the server. Masking comes last, so that no other filter sees a value in a response. */
static const struct {
    request_filter *apply;
    bool only_if_verified;
} chain[] = {
    {filter_confine, true}, {filter_repository, true}, {filter_credentials, true}, {filter_range},
    {filter_mask},
};

int filter_request(struct origin *origin, struct http_head *request, struct http_filter **reply,
                   struct error *err)
{
    struct http_filter *joined = NULL, *filters[COUNT(chain)] = {0};
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT(chain); i++)
        if (origin->is_verified || !chain[i].only_if_verified)
            status = chain[i].apply(origin, request, &filters[i], err);
    for (size_t i = COUNT(chain); i-- > 0;)
        joined = http_filter_join(filters[i], joined);
    if (status < 0 && joined)
        joined->ops->destroy(joined);
    *reply = status < 0 ? NULL : joined;
    return status;
}
