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
    FOR_EACH(filter, chain)
        if ((origin->is_verified || !filter->only_if_verified) &&
            filter->apply(origin, request, reply, err) < 0)
            return -1;
    return 0;
}
