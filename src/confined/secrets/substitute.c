/* Putting a secret into a hostile request that arrived within TLS. */
#include "confined/secrets/filters.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"

#define BASIC "Basic "

/* CONNECT asks for another host, and the others for the request back. Some servers ignore their case. */
static const char *const refused_methods[] = {"CONNECT", "TRACE", "TRACK"};

static int check_authority(const char *authority, const struct destination *tunnel, struct error *err)
{
    struct destination named;
    if (destination_parse(authority, tunnel->port, &named, err) == 0 && streq(named.host, tunnel->host) &&
        named.port == tunnel->port)
        return 0;
    fail(err, ERR_DENIED, "this connection goes to %s, which has a secret, but the request names %.300s",
         destination_format(tunnel, 443).text, authority);
    return error_hint(err, "connect to the host that the request names");
}

static int confine_target(struct http_head *request, const struct destination *tunnel, struct error *err)
{
    static const char scheme[] = "https://";
    const char *target = request->target;
    if (*target == '/' || streq(target, "*"))
        return 0;
    if (strncasecmp(target, scheme, strlen(scheme)) != 0)
        return fail(err, ERR_DENIED, "the target of a request must be a path or an https URL");
    target += strlen(scheme);
    AUTO_FREE char *authority = xstrndup(target, strcspn(target, "/?#"));
    const char *rest = target + strlen(authority);
    if (check_authority(authority, tunnel, err) < 0)
        return -1;
    AUTO_FREE char *path = xasprintf("%s%s", *rest == '/' ? "" : "/", rest);
    http_set_target(request, path);
    return 0;
}

static bool expects_body(const char *method)
{
    return streq(method, "POST") || streq(method, "PUT") || streq(method, "PATCH");
}

/* It leaves a request with a Host and a target that is a path, and may make it the connection's last. */
int filter_confine(struct origin *origin, struct http_head *request, struct http_filter **reply,
                   struct error *err)
{
    const struct destination *tunnel = &origin->destination;
    FOR_EACH(method, refused_methods)
        if (strcasecmp(request->method, *method) == 0)
            return fail(err, ERR_DENIED, "%s is not allowed for %s, which has a secret", *method,
                        tunnel->host);
    /*
     * Many servers leave such a body unread and take it for the start of the next request. The real next
     * one, secret and all, would then be the rest of a request that was never checked.
     */
    if (request->framing != HTTP_BODY_NONE && !expects_body(request->method))
        request->keep_alive = false;
    if (!http_get(request, "Host"))
        http_add(request, "Host", destination_format(tunnel, 443).text);
    return check_authority(http_get(request, "Host"), tunnel, err) ?: confine_target(request, tunnel, err);
}

static bool replace(const char *text, size_t length, const char *placeholder, const char *value,
                    struct buf *out)
{
    const char *found = memmem(text, length, placeholder, strlen(placeholder));
    if (!found)
        return false;
    const char *rest = found + strlen(placeholder);
    buf_append(out, text, (size_t)(found - text));
    buf_append_text(out, value);
    buf_append(out, rest, (size_t)(text + length - rest));
    return true;
}

/* The base64 in a header's value that has the Basic scheme, or NULL. */
static const char *basic_credentials(const char *text)
{
    return strncasecmp(text, BASIC, strlen(BASIC)) == 0 ? text + strlen(BASIC) : NULL;
}

static bool replace_in_basic(const char *text, const char *placeholder, const char *value, struct buf *out)
{
    const char *encoded = basic_credentials(text);
    if (!encoded)
        return false;
    AUTO_BUF struct buf decoded = {0};
    AUTO_BUF struct buf credentials = {0};
    if (!base64_append_decoded(&decoded, encoded, strlen(encoded)) ||
        !replace(buf_text(&decoded), decoded.length, placeholder, value, &credentials))
        return false;
    buf_append_text(out, BASIC);
    base64_append_encoded(out, credentials.data, credentials.length);
    return true;
}

bool substitute_secret(struct http_head *request, const char *header, const char *placeholder,
                       const char *value)
{
    const char *text = http_get(request, header);
    AUTO_BUF struct buf changed = {0};
    if (!text || !(replace_in_basic(text, placeholder, value, &changed) ||
                   replace(text, strlen(text), placeholder, value, &changed)))
        return false;
    http_set(request, header, buf_text(&changed));
    return true;
}

static bool is_for(const struct grant *grant, const struct origin *origin)
{
    return !grant->is_retired && secret_is_for(&grant->secret, &origin->destination);
}

static bool admits(const struct grant *grant, const struct origin *origin, const struct http_head *request)
{
    return repository_admits(grant->secret.repository, origin->destination.host, request->target);
}

/* A wrong password is refused even where none is needed. */
int filter_repository(struct origin *origin, struct http_head *request, struct http_filter **reply,
                      struct error *err)
{
    FOR_EACH_ITEM(grant, origin->secrets->grants)
        if (is_for(grant, origin) && !admits(grant, origin, request) &&
            substitute_secret(request, grant->secret.header, grant->placeholder, ""))
            http_remove(request, grant->secret.header);
    return 0;
}

int filter_credentials(struct origin *origin, struct http_head *request, struct http_filter **reply,
                       struct error *err)
{
    /* Replies get these back, so they are copied before any value is in them: secrets may share a header. */
    AUTO_HEAD struct http_head written = {0};
    for (size_t i = 0; i < request->header_count; i++)
        http_add(&written, request->headers[i].name, request->headers[i].value);
    FOR_EACH_ITEM(grant, origin->secrets->grants) {
        const char *header = grant->secret.header;
        if (!is_for(grant, origin) || !admits(grant, origin, request) ||
            !substitute_secret(request, header, grant->placeholder, grant->secret.value))
            continue;
        origin->is_sent_a_value = true;
        const char *sent = basic_credentials(http_get(request, header));
        const char *before = basic_credentials(http_get(&written, header));
        if (sent && before)
            mask_set_add_basic(origin->masks, sent, before);
    }
    return 0;
}
