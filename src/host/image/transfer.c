#include "host/image/transfer.h"

#include "host/image/reference.h"
#include "host/image/settings.h"
#include "host/secret_store/extra_cas.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/io/loop.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/param.h>

enum {
    PARALLEL = 4,
    TRIES_MAX = 5,
    FIRST_DELAY_MS = 250,
    RETRY_AFTER_MAX_SECONDS = 30,
    PROGRESS_BYTES = 1 << 20, /* a try that got this far was no failure */
    REDIRECTS_MAX = 10,
    CONNECT_SECONDS = 30,
    STALL_SECONDS = 30,
    STALL_BYTES_PER_SECOND = 100,
    COMPLAINT_MAX = 64 << 10,
    REASON_MAX = 300,
    TICK_MS = 100
};

/* A transfer under way. Between two of its requests it has no `easy`. */
struct slot {
    struct transfer *transfer;
    int tries, redirects;
    bool reauthorized;
    int64_t not_before_ms;
    char *location; /* where redirects have led, or NULL */

    CURL *easy;
    struct curl_slist *headers;
    bool at_home;            /* the request goes to the origin of the transfer's own URL */
    unsigned authorizations; /* the client's count when it was sent */
    uint64_t resumed_at, body_bytes;
    struct buf complaint; /* the body of an answer that is no success */
    bool refused;         /* by us, for the reason in `refusal` */
    struct error refusal;
    char curl_message[CURL_ERROR_SIZE];
};

/* "SCHEME://HOST:PORT", as libcurl reads the URL. To be freed; NULL if it is none. */
static char *origin_of(const char *url)
{
    CURLU *parsed = curl_url();
    char *scheme = NULL, *host = NULL, *port = NULL, *origin = NULL;
    if (!curl_url_set(parsed, CURLUPART_URL, url, 0) && !curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) &&
        !curl_url_get(parsed, CURLUPART_HOST, &host, 0) &&
        !curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT))
        origin = xasprintf("%s://%s:%s", scheme, host, port);
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parsed);
    return origin;
}

/* Leaves `cas` empty unless the user adds to the system's, which libcurl finds and caches by itself. */
static int gather_cas(struct client *client, struct error *err)
{
    AUTO_BUF struct buf extra = {0};
    AUTO_FREE char *pattern =
        xasprintf("{~/.config,/etc}/{containers,docker}/certs.d/%s/*.crt", client->host);
    __attribute__((cleanup(globfree))) glob_t found = {0};
    if (cas_read_of_user(&extra, err) < 0)
        return -1;
    glob(pattern, GLOB_BRACE | GLOB_TILDE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_BUF struct buf pem = {0};
        if (file_read(AT_FDCWD, found.gl_pathv[i], SETTINGS_FILE_MAX, &pem, err) < 0)
            return error_prefix(err, "the registry's CA");
        pem_add_certificates(buf_text(&pem), pem.length, "", &extra);
    }
    if (extra.length > 0) {
        cas_of_system(&client->cas);
        buf_append(&client->cas, extra.data, extra.length);
    }
    return 0;
}

static long status_of(const struct slot *slot)
{
    long status = 0;
    curl_easy_getinfo(slot->easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool is_success(long status)
{
    return status == 200 || status == 206;
}

static int deliver(struct transfer *transfer, const char *data, size_t length, struct error *err)
{
    if (length > transfer->limit - transfer->received)
        return fail(err, ERR_TOO_LARGE, "the server sent more than %" PRIu64 " bytes", transfer->limit);
    transfer->received += length;
    if (transfer->write)
        return transfer->write(transfer, data, length, err);
    buf_append(&transfer->body, data, length);
    return 0;
}

static size_t on_body(char *data, size_t one, size_t length, void *context)
{
    struct slot *slot = context;
    long status = status_of(slot);
    if (!is_success(status)) {
        buf_append(&slot->complaint, data, length);
        return slot->complaint.length > COMPLAINT_MAX ? 0 : length;
    }
    /* A server that ignores Range starts over. */
    size_t repeated = 0;
    if (status == 200 && slot->body_bytes < slot->resumed_at)
        repeated = MIN(length, slot->resumed_at - slot->body_bytes);
    slot->body_bytes += length;
    slot->refused = deliver(slot->transfer, data + repeated, length - repeated, &slot->refusal) < 0;
    return slot->refused ? 0 : length;
}

static void add_header(struct slot *slot, const char *name, const char *value)
{
    AUTO_FREE char *line = xasprintf("%s: %s", name, value);
    slot->headers = curl_slist_append(slot->headers, line);
}

static void set_options(const struct client *client, struct slot *slot)
{
    CURL *easy = slot->easy;
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "hutch/" HUTCH_VERSION);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, slot->headers);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, slot);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, slot->curl_message);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, 256L << 10);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, (long)STALL_BYTES_PER_SECOND);
    /* HTTP/2 would put all layers on one connection, which is what limits the speed. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    if (slot->transfer->form)
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, slot->transfer->form);
    if (client->cas.length > 0)
        curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB,
                         (&(struct curl_blob){client->cas.data, client->cas.length, CURL_BLOB_NOCOPY}));
}

static int send_request(struct client *client, struct slot *slot, struct error *err)
{
    struct transfer *transfer = slot->transfer;
    const char *url = slot->location ?: transfer->url;
    AUTO_FREE char *origin = origin_of(url);
    AUTO_FREE char *home = origin_of(transfer->url);
    if (!origin || !home)
        return fail(err, ERR_UNAVAILABLE, "the server gave an address that is not a web URL");
    bool is_loopback = host_is_loopback(strchr(origin, ':') + strlen("://"));
    if (!after_prefix(origin, "https:") &&
        !(after_prefix(origin, "http:") && is_loopback && host_is_loopback(client->host)))
        return fail(err, ERR_DENIED, "%s is not HTTPS, which only a registry on loopback may do without",
                    origin);
    slot->at_home = streq(origin, home);
    if (transfer->form && !slot->at_home)
        return fail(err, ERR_DENIED, "a redirect would take the login to %s", origin);

    if (client->authorization && slot->at_home)
        add_header(slot, "Authorization", client->authorization);
    if (transfer->accept)
        add_header(slot, "Accept", transfer->accept);
    /* What is not named by its digest may have changed, so only a blob resumes. */
    if (!transfer->write) {
        buf_clear(&transfer->body);
        transfer->received = 0;
    }
    if (transfer->received > 0) {
        AUTO_FREE char *range = xasprintf("bytes=%" PRIu64 "-", transfer->received);
        add_header(slot, "Range", range);
    }
    slot->authorizations = client->authorizations;
    slot->resumed_at = transfer->received;
    slot->body_bytes = 0;
    slot->easy = curl_easy_init();
    curl_easy_setopt(slot->easy, CURLOPT_URL, url);
    if (is_loopback)
        curl_easy_setopt(slot->easy, CURLOPT_PROXY, "");
    set_options(client, slot);
    CURLMcode code = curl_multi_add_handle(client->multi, slot->easy);
    return code == CURLM_OK ? 0 : fail(err, ERR_INTERNAL, "libcurl: %s", curl_multi_strerror(code));
}

static void end_request(struct client *client, struct slot *slot)
{
    if (slot->easy)
        curl_multi_remove_handle(client->multi, slot->easy);
    curl_easy_cleanup(TAKE(slot->easy));
    curl_slist_free_all(TAKE(slot->headers));
    buf_clear(&slot->complaint);
}

static void vacate(struct client *client, struct slot *slot)
{
    end_request(client, slot);
    free(slot->location);
    *slot = (struct slot){0};
}

/* Returns 0 if the failure in `err` gets another try. */
static int try_again(struct slot *slot, struct error *err)
{
    curl_off_t asked_seconds = 0;
    curl_easy_getinfo(slot->easy, CURLINFO_RETRY_AFTER, &asked_seconds);
    if (asked_seconds > RETRY_AFTER_MAX_SECONDS)
        return error_hint(err, "the server asks for a pause of %" PRId64 " s", (int64_t)asked_seconds);
    if (slot->transfer->write && slot->transfer->received - slot->resumed_at >= PROGRESS_BYTES)
        slot->tries = 0;
    if (++slot->tries == TRIES_MAX)
        return error_prefix(err, "gave up after %d tries", TRIES_MAX);
    slot->not_before_ms = loop_now() + MAX(MAX(asked_seconds, 0) * 1000, FIRST_DELAY_MS << (slot->tries - 1));
    /* The address that a redirect gave, and the token, may have expired by then. */
    free(TAKE(slot->location));
    slot->redirects = 0;
    slot->reauthorized = false;
    return 0;
}

static int after_broken_request(struct client *client, struct slot *slot, CURLcode code, struct error *err)
{
    fail(err, code == CURLE_OPERATION_TIMEDOUT ? ERR_TIMEOUT : ERR_UNAVAILABLE, "%s",
         *slot->curl_message ? slot->curl_message : curl_easy_strerror(code));
    client->lacks_tls = code == CURLE_SSL_CONNECT_ERROR;
    long proxy_status = 0;
    curl_easy_getinfo(slot->easy, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
    if (proxy_status / 100 == 4)
        return error_hint(err, "the proxy refused; check https_proxy and no_proxy");
    switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
        return error_hint(err, "to trust another CA, name its file in SSL_CERT_FILE");
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_OPERATION_TIMEDOUT:
        return client->answered ? try_again(slot, err) : -1;
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
        return try_again(slot, err);
    default:
        return -1;
    }
}

static int after_challenge(struct client *client, struct slot *slot, struct error *err)
{
    /* Another transfer has logged in meanwhile. */
    if (slot->authorizations != client->authorizations)
        return 0;
    if (slot->reauthorized)
        return -1;
    slot->reauthorized = true;
    client->authorizations++;
    AUTO_JSON json_t *challenges = json_object();
    struct curl_header *header;
    for (size_t i = 0; !curl_easy_header(slot->easy, "WWW-Authenticate", i, CURLH_HEADER, -1, &header); i++)
        challenge_parse(header->value, challenges);
    return client->authorize(client, challenges, err);
}

static int after_bad_status(struct client *client, struct slot *slot, long status, struct error *err)
{
    char *location = NULL;
    curl_easy_getinfo(slot->easy, CURLINFO_REDIRECT_URL, &location);
    if (location) {
        free(slot->location);
        slot->location = xstrdup(location);
        if (++slot->redirects > REDIRECTS_MAX)
            return fail(err, ERR_UNAVAILABLE, "more than %d redirects", REDIRECTS_MAX);
        return 0;
    }
    AUTO_JSON json_t *complaint = json_loads(buf_text(&slot->complaint), 0, NULL);
    const char *reason = json_get_string(json_array_get(json_object_get(complaint, "errors"), 0), "message",
                                         json_get_string(complaint, "details", ""));
    enum error_code code = status == 401 || status == 403 ? ERR_DENIED
                           : status == 404                ? ERR_NOT_FOUND
                                                          : ERR_UNAVAILABLE;
    fail(err, code, "HTTP %ld%s%.*s", status, *reason ? ", " : "",
         (int)MIN(strcspn(reason, "\n"), REASON_MAX), reason);
    if (status == 401 && slot->at_home && client->authorize)
        return after_challenge(client, slot, err);
    return status == 408 || status == 429 || status >= 500 ? try_again(slot, err) : -1;
}

/* Returns 1 if the transfer is complete, and 0 if it needs another request. */
static int after_request(struct client *client, struct slot *slot, CURLcode code, struct error *err)
{
    struct transfer *transfer = slot->transfer;
    long status = status_of(slot);
    client->answered |= status != 0;
    if (slot->refused) {
        *err = slot->refusal;
        return -1;
    }
    if (status != 0 && !is_success(status))
        return after_bad_status(client, slot, status, err);
    if (code != CURLE_OK)
        return after_broken_request(client, slot, code, err);
    struct curl_header *header;
    if (!curl_easy_header(slot->easy, "Docker-Content-Digest", 0, CURLH_HEADER, -1, &header))
        transfer->digest = xstrdup(header->value);
    return transfer->finish && transfer->finish(transfer, err) < 0 ? -1 : 1;
}

/* Returns how many requests ended. */
static int collect(struct client *client, struct slot *slots, size_t *complete, struct error *err)
{
    int running, queued, ended = 0;
    CURLMcode code = curl_multi_perform(client->multi, &running);
    if (code != CURLM_OK)
        return fail(err, ERR_INTERNAL, "libcurl: %s", curl_multi_strerror(code));
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &queued)); ended++) {
        struct slot *slot = slots;
        while (slot->easy != message->easy_handle)
            slot++;
        int result = after_request(client, slot, message->data.result, err);
        if (result < 0)
            return error_prefix(err, "%s", slot->transfer->what);
        (result ? vacate : end_request)(client, slot);
        *complete += (size_t)result;
    }
    return ended;
}

static int drive(struct client *client, struct slot *slots, struct transfer *transfers, size_t count,
                 struct error *err)
{
    int64_t next_tick_ms = 0;
    for (size_t begun = 0, complete = 0; complete < count;) {
        int64_t now = loop_now();
        if (client->tick && now >= next_tick_ms) {
            next_tick_ms = now + TICK_MS;
            if (client->tick(client->tick_context, err) < 0)
                return -1;
        }
        for (struct slot *slot = slots; slot < slots + PARALLEL; slot++) {
            if (!slot->transfer && begun < count)
                slot->transfer = &transfers[begun++];
            if (slot->transfer && !slot->easy && now >= slot->not_before_ms &&
                send_request(client, slot, err) < 0)
                return error_prefix(err, "%s", slot->transfer->what);
        }
        int ended = collect(client, slots, &complete, err);
        if (ended < 0)
            return -1;
        if (ended == 0)
            curl_multi_poll(client->multi, NULL, 0, TICK_MS, NULL);
    }
    return 0;
}

int transfers_run(struct client *client, struct transfer *transfers, size_t count, struct error *err)
{
    if (!client->multi) {
        if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(client->multi = curl_multi_init()))
            return fail(err, ERR_INTERNAL, "cannot start libcurl");
        if (gather_cas(client, err) < 0)
            return -1;
    }
    struct slot slots[PARALLEL] = {0};
    int result = drive(client, slots, transfers, count, err);
    FOR_EACH(slot, slots)
        vacate(client, slot);
    return result;
}

void transfer_finish(struct transfer *transfer)
{
    buf_clear(&transfer->body);
    free(TAKE(transfer->digest));
}

void client_finish(struct client *client)
{
    if (client->multi) {
        curl_multi_cleanup(TAKE(client->multi));
        curl_global_cleanup();
    }
    free(TAKE(client->authorization));
    buf_clear(&client->cas);
}
