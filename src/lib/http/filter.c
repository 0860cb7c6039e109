#include "lib/http/filter.h"

struct pair {
    struct http_filter filter;
    struct http_filter *outer, *inner;
    struct http_head *response; /* until the outer one has seen it */
    struct buf between;
};

/* Where the inner one is to put its output. */
static struct buf *next_to(struct pair *pair, struct buf *out)
{
    return !pair->response && pair->outer->skips_body ? out : &pair->between;
}

/* Gives the outer one what the inner one, which returned `status`, has let go of. */
static int pass_on(struct pair *pair, int status, struct buf *out, struct error *err)
{
    struct http_filter *outer = pair->outer, *inner = pair->inner;
    pair->filter.holds_head = inner->holds_head;
    pair->filter.piece_max = inner->piece_max;
    pair->filter.work += inner->work;
    inner->work = 0;
    if (status == 0 && pair->response && !inner->holds_head)
        status = outer->ops->head(outer, TAKE(pair->response), err);
    if (status == 0 && pair->between.length > 0 && outer->skips_body)
        buf_append(out, pair->between.data, pair->between.length);
    else if (status == 0 && pair->between.length > 0)
        status = outer->ops->body(outer, pair->between.data, pair->between.length, out, err);
    buf_clear(&pair->between);
    return status;
}

static int on_head(struct http_filter *filter, struct http_head *response, struct error *err)
{
    struct pair *pair = (struct pair *)filter;
    pair->response = response;
    return pass_on(pair, pair->inner->ops->head(pair->inner, response, err), NULL, err);
}

static int on_body(struct http_filter *filter, const char *data, size_t length, struct buf *out,
                   struct error *err)
{
    struct pair *pair = (struct pair *)filter;
    return pass_on(pair, pair->inner->ops->body(pair->inner, data, length, next_to(pair, out), err), out,
                   err);
}

static int on_release(struct http_filter *filter, struct buf *out, struct error *err)
{
    struct pair *pair = (struct pair *)filter;
    return pass_on(pair, pair->inner->ops->release(pair->inner, next_to(pair, out), err), out, err);
}

static int on_end(struct http_filter *filter, bool whole, struct buf *out, struct error *err)
{
    struct pair *pair = (struct pair *)filter;
    int status = pass_on(pair, pair->inner->ops->end(pair->inner, whole, next_to(pair, out), err), out, err);
    return status == 0 && pair->outer->ops->end ? pair->outer->ops->end(pair->outer, whole, out, err)
                                                : status;
}

static bool on_switched(void *context, const char *data, size_t length, bool last, struct buf *out)
{
    struct http_filter *inner = ((struct pair *)context)->inner;
    return inner->ops->switched(inner, data, length, last, out);
}

static void destroy(struct http_filter *filter)
{
    struct pair *pair = (struct pair *)filter;
    pair->outer->ops->destroy(pair->outer);
    pair->inner->ops->destroy(pair->inner);
    free(pair);
}

struct http_filter *http_filter_join(struct http_filter *outer, struct http_filter *inner)
{
    static const struct http_filter_ops ops = {on_head, on_body, on_release, on_end, on_switched, destroy};
    if (!outer || !inner)
        return outer ?: inner;
    struct pair *pair = NEW(struct pair);
    *pair = (struct pair){{&ops}, outer, inner};
    return &pair->filter;
}
