#include "confined/gateway/vnc/viewers.h"

#include "lib/base/text.h"
#include "lib/http/respond.h"
#include "lib/http/viewer_files.h"

enum {
    ACTION_MAX = 1024,
    BACKLOG_MAX = 64 << 10,
};

/* A page's `events` WebSocket. */
struct subscriber {
    LIST_ENTRY(subscriber) link;
    struct viewers *viewers;
    struct person person;
    struct websocket *socket;
    struct timer *repeat;
};

static void drop(struct subscriber *subscriber)
{
    LIST_REMOVE(subscriber, link);
    websocket_destroy(subscriber->socket);
    timer_destroy(subscriber->repeat);
    free(subscriber);
}

static void report(void *context)
{
    struct subscriber *subscriber = context;
    const struct viewers *viewers = subscriber->viewers;
    if (websocket_queued(subscriber->socket) > BACKLOG_MAX) {
        drop(subscriber);
        return;
    }
    AUTO_JSON json_t *state = json_pack(
        "{ss ss sb sb sb sb}", "sandbox", viewers->guest->site.name, "control",
        viewers->control.human ? "human" : "agent", "yours", viewers_lets_drive(viewers, &subscriber->person),
        "shared", viewers->control.shared, "may_control", subscriber->person.kind != PERSON_WATCHER,
        "display", viewers->socket != NULL);
    AUTO_FREE char *text = json_dumps(state, JSON_COMPACT);
    websocket_send(subscriber->socket, WEBSOCKET_TEXT, text, strlen(text));
    timer_start(subscriber->repeat, KEEP_ALIVE_MS);
}

void viewer_route_announce(struct viewers *viewers)
{
    for (struct subscriber *subscriber = LIST_FIRST(&viewers->subscribers), *next; subscriber;
         subscriber = next) {
        next = LIST_NEXT(subscriber, link);
        report(subscriber);
    }
}

static void on_action(void *context, const struct websocket_message *message)
{
    struct subscriber *subscriber = context;
    struct viewers *viewers = subscriber->viewers;
    struct person person = subscriber->person; /* the request may drop the subscriber */
    AUTO_JSON json_t *json = json_loadb(message->data, message->length, 0, NULL);
    const char *action = json_get_string(json, "action", "");
    if (person.kind != PERSON_WATCHER && (streq(action, "take") || streq(action, "hand_back")))
        viewers->request_control(viewers->context, streq(action, "take") ? person.viewer : NULL);
    else
        report(subscriber);
}

static void on_closed(void *context, const struct error *why)
{
    drop(context);
}

static int subscribe(struct viewers *viewers, const struct person *person, struct stream *stream,
                     const struct websocket_key *answer, struct error *err)
{
    size_t count = 0;
    struct subscriber *subscriber;
    LIST_FOREACH(subscriber, &viewers->subscribers, link)
        count += subscriber->person.kind == person->kind;
    if (count >= VIEWERS_MAX)
        return fail(err, ERR_UNAVAILABLE, "this URL has %d viewers, which is the limit", VIEWERS_MAX);

    subscriber = NEW(struct subscriber);
    *subscriber = (struct subscriber){
        .viewers = viewers,
        .person = *person,
        .socket = websocket_accept(
            stream, answer,
            &(struct websocket_setup){
                .message_max = ACTION_MAX, .message = on_action, .closed = on_closed, .context = subscriber}),
        .repeat = timer_new(report, subscriber),
    };
    LIST_INSERT_HEAD(&viewers->subscribers, subscriber, link);
    report(subscriber);
    return 0;
}

static int serve_socket(struct viewers *viewers, const struct admitted *request, enum person_kind kind,
                        bool is_picture, struct error *err)
{
    struct websocket_key answer;
    if (websocket_check_request(request->head, &answer, err) < 0)
        return -1;
    if (kind == PERSON_VNC)
        return viewers_seat_page(viewers, &(struct person){kind}, request->client, &answer, err);
    const char *id = after_prefix(strchrnul(request->path, '?'), "?viewer=") ?: "";
    if (strlen(id) != VIEWER_ID_LENGTH || id[strspn(id, "0123456789abcdefABCDEF")])
        return fail(err, ERR_INVALID_ARGUMENT, "the URL must end in ?viewer= and %d hex digits",
                    VIEWER_ID_LENGTH);
    struct person person = {kind};
    memcpy(person.viewer, id, VIEWER_ID_LENGTH);
    return (is_picture ? viewers_seat_page : subscribe)(viewers, &person, request->client, &answer, err);
}

/* The page's URLs are relative, so its own must end in a slash. */
static void add_slash(const struct admitted *request)
{
    AUTO_FREE char *location = xasprintf("%s/", strrchr(request->base, '/') + 1);
    AUTO_HEAD struct http_head head = {.status = 307};
    http_add(&head, "Location", location);
    exposure_add_page_headers(request->exposure, &head);
    http_respond_with(request->client, &head, NULL, 0);
}

static int send_file(const struct admitted *request, const char *name, struct error *err)
{
    AUTO_HEAD struct http_head head = {.status = 200};
    AUTO_BUF struct buf body = {0};
    if (viewer_files_read(name, &head, &body, err) < 0)
        return -1;
    exposure_add_page_headers(request->exposure, &head);
    http_respond_with(request->client, &head, streq(request->head->method, "HEAD") ? NULL : buf_text(&body),
                      body.length);
    return 0;
}

int viewer_route_serve(struct viewers *viewers, const struct admitted *request, enum person_kind kind,
                       struct error *err)
{
    const char *method = request->head->method;
    AUTO_FREE char *path = xstrndup(request->path, strcspn(request->path, "?"));
    if (streq(path, "/rfb") || streq(path, "/events"))
        return serve_socket(viewers, request, kind, streq(path, "/rfb"), err);
    /* The picture alone, for a client that speaks RFB over a WebSocket. It counts among the VNC clients. */
    if (streq(path, "/vnc") && kind == PERSON_VIEWER)
        return serve_socket(viewers, request, PERSON_VNC, true, err);
    if (!streq(method, "GET") && !streq(method, "HEAD"))
        return fail(err, ERR_INVALID_ARGUMENT, "the viewer's files take GET or HEAD");
    if (!*path)
        add_slash(request);
    else if (send_file(request, path + 1, err) < 0)
        return -1;
    stream_close(request->client);
    return 0;
}
