/*
 * A hostile Chromium, X11 driver and guest against the real tools. Every call gets one answer that a client
 * can read, also when they all fall silent; Chromium is sent only well-formed calls; and nothing is left.
 */
#include "callee.h"
#include "scratch.h"
#include "virtual_loop.h"

#include "confined/link/monitor.h"
#include "confined/link/own_program.h"
#include "confined/tools/browser/downloads.h"
#include "confined/tools/browser/screencast.h"
#include "confined/tools/display/x11_screen.h"
#include "host/monitor/handlers.h"
#include "lib/base/base64.h"
#include "lib/filetree/wire.h"
#include "lib/http/await.h"
#include "lib/http/websocket.h"
#include "model/operations/operations.h"
#include "model/protocol/x11_wire.h"

enum {
    CALLS_MAX = 16,
    UNANSWERED_MAX = 64,
    AGREEMENTS_MAX = 200,
    DOWNLOADS_MS = 20000, /* that a stop waits for copies */
    CALL_MS = 700000,     /* more than the longest that a tool can be asked to take */
};

static const struct size screen_size = {640, 480};

/* Chromium's end of one connection. */
struct chromium {
    struct stream *stream;
    struct http_reader *reader;
    struct websocket *websocket;
    long unanswered[UNANSWERED_MAX]; /* the newest is the last */
    size_t count;
};

static struct {
    struct guest_link guest;
    struct toolset *computer;
    struct page *page;
    struct chromium main, aside;
    bool dialled, on_display;
    struct screencast *cast;
    struct stream *film;
    struct mux *client, *keeper;
    struct channel *calls[CALLS_MAX]; /* NULL once answered */
    size_t call_count;
    struct mux *to_monitor, *monitor;
    int handed_over;
} world;

/* Most of the time would go into sending the scripts of share/, which nothing here runs. */
__typeof__(install_read) __wrap_install_read;
int __wrap_install_read(const char *relative, struct buf *out, struct error *err)
{
    buf_append_text(out, "script");
    return 0;
}

__typeof__(own_program_send) __wrap_own_program_send;
struct channel *__wrap_own_program_send(const struct guest_link *guest, const char *name,
                                        channel_done_fn *done, void *context, struct error *err)
{
    return mux_call(guest->mux, json_pack("{ss}", "op", "file_write"), 60000, done, context);
}

/* The monitor's own handlers write the downloads, in this process. */
static void on_monitor_request(void *context, struct channel *channel, json_t *json)
{
    const char *op = json_get_string(json, "op", "");
    struct request request = {&world.guest.site};
    struct error err;
    record_read(&monitor_artifact_record, json, &request.artifact, NULL);
    request_fn *serve = streq(op, "artifact_create")   ? serve_artifact_create
                        : streq(op, "artifact_rename") ? serve_artifact_rename
                        : streq(op, "artifact_remove") ? serve_artifact_remove
                                                       : serve_downloads_room;
    int outcome = serve(&request, &err);
    if (serve == serve_artifact_create) {
        close_fd(&world.handed_over);
        world.handed_over = outcome;
    }
    if (outcome < 0)
        channel_fail(channel, &err);
    else
        channel_reply(channel, request.result);
    record_clear(&request.artifact);
}

__typeof__(monitor_call) __wrap_monitor_call;
struct channel *__wrap_monitor_call(const char *op, json_t *members, channel_done_fn *done, void *context)
{
    json_t *request = members ?: json_object();
    json_object_set_new(request, "op", json_string(op));
    return mux_call(world.to_monitor, request, CALL_MS, done, context);
}

__typeof__(monitor_take_fd) __wrap_monitor_take_fd;
int __wrap_monitor_take_fd(const json_t *result, struct error *err)
{
    return take_fd(&world.handed_over);
}

/* For the next browser of the same input to resume. */
static json_t *stored_downloads;

__typeof__(monitor_store) __wrap_monitor_store;
struct channel *__wrap_monitor_store(const char *file, json_t *content, bool durable, channel_done_fn *done,
                                     void *context)
{
    json_decref(stored_downloads);
    stored_downloads = content;
    return NULL;
}

__typeof__(monitor_recall) __wrap_monitor_recall;
json_t *__wrap_monitor_recall(const char *file)
{
    return stored_downloads;
}

static void hang_up(struct chromium *chromium)
{
    stream_abort(chromium->stream);
    http_reader_destroy(chromium->reader);
    websocket_destroy(chromium->websocket);
    *chromium = (struct chromium){0};
}

static void on_closed(void *chromium, const struct error *why)
{
    hang_up(chromium);
}

static long take_unanswered(struct chromium *chromium, size_t index)
{
    long id = chromium->unanswered[index];
    memmove(&chromium->unanswered[index], &chromium->unanswered[index + 1],
            (--chromium->count - index) * sizeof(id));
    return id;
}

static void on_call(void *context, const struct websocket_message *message)
{
    struct chromium *chromium = context;
    const char *id = after_prefix(message->data, "{\"id\":");
    REQUIRE(id && strstr(id, ",\"method\":\"") && message->data[message->length - 1] == '}');
    if (chromium->count == UNANSWERED_MAX)
        take_unanswered(chromium, 0);
    chromium->unanswered[chromium->count++] = strtol(id, NULL, 10);
}

static void on_handshake(void *context)
{
    struct chromium *chromium = context;
    struct websocket_key key;
    struct error err;
    if (http_await_head(chromium->reader, chromium->stream, &err) <= 0)
        return;
    REQUIRE(websocket_check_request(http_reader_head(chromium->reader), &key, &err) == 0);
    struct websocket_setup setup = {1 << 20, .message = on_call, .closed = on_closed, .context = chromium};
    chromium->websocket = websocket_accept(TAKE(chromium->stream), &key, &setup);
}

/* A page's first connection is the main one, and the others are the console's. */
static struct stream *dial(void *context)
{
    struct chromium *chromium = world.dialled ? &world.aside : &world.main;
    struct stream *near;
    world.dialled = true;
    hang_up(chromium);
    stream_pair(&near, &chromium->stream);
    chromium->reader = http_reader_create(HTTP_REQUESTS);
    stream_watch(chromium->stream, on_handshake, chromium);
    return near;
}

static void say(struct chromium *chromium, const char *text)
{
    if (chromium->websocket)
        websocket_send(chromium->websocket, WEBSOCKET_TEXT, text, strlen(text));
}

/* `rest` is an object, after how many newer calls to pass over, if any. */
static void answer_on(struct chromium *chromium, const char *rest)
{
    size_t newer = strtoul(rest, NULL, 10);
    const char *brace = strchr(rest, '{');
    if (newer >= chromium->count || !brace)
        return;
    long id = take_unanswered(chromium, chromium->count - 1 - newer);
    AUTO_FREE char *text = xasprintf("{\"id\":%ld,%s", id, brace + 1);
    say(chromium, text);
}

static void event(const char *rest)
{
    say(&world.main, rest);
}

static void answer(const char *rest)
{
    answer_on(&world.main, rest);
}

/* Answers each call with nothing, oldest first, until no more come. */
static void agree(const char *rest)
{
    for (int i = 0; i < AGREEMENTS_MAX && world.main.count > 0; i++) {
        AUTO_FREE char *text = xasprintf("{\"id\":%ld,\"result\":{}}", take_unanswered(&world.main, 0));
        say(&world.main, text);
        settle();
    }
}

static void aside_event(const char *rest)
{
    say(&world.aside, rest);
}

static void aside_answer(const char *rest)
{
    answer_on(&world.aside, rest);
}

static void aside_hang_up(const char *rest)
{
    hang_up(&world.aside);
}

static void stop_casting(void)
{
    screencast_stop(TAKE(world.cast));
    stream_abort(TAKE(world.film));
}

/* Nothing takes the frames. */
static void cast(const char *rest)
{
    struct stream *reader;
    stop_casting();
    if (!world.page)
        return;
    stream_pair(&world.film, &reader);
    stream_abort(reader);
    world.cast = screencast_start(world.page, 2, world.film);
}

static void close_page(void *context, const struct error *why)
{
    if (!world.page)
        return;
    toolset_detach_page(world.computer, why);
    downloads_detach(world.computer->downloads);
    page_close(TAKE(world.page), why);
}

static const struct error stopped = {ERR_COMPUTER_FAILED, .message = "it was stopped"};

static void on_announced(void *context, const char *method, json_t *params)
{
}

static void on_downloads_kept(void *context, const json_t *cut_short, const struct error *unsaved)
{
    world.computer->downloads = NULL;
}

static void stop_browser(void)
{
    close_page(NULL, &stopped);
    if (world.computer->downloads)
        downloads_finish(world.computer->downloads, on_downloads_kept, NULL);
    pass_time(DOWNLOADS_MS);
    REQUIRE(!world.computer->downloads);
}

/* Starts one, in place of any other. */
static void browser(const char *rest)
{
    stop_browser();
    AUTO_FREE char *artifacts = store_artifacts_dir(&world.guest.site);
    world.computer->downloads = downloads_create(&(struct downloads_setup){
        &world.guest, artifacts, .blocked = strstr(rest, "blocked"), .resume = true, on_announced});
    world.dialled = false;
    world.page = page_connect("/devtools/browser", &(struct page_setup){screen_size, world.on_display, dial,
                                                                        do_nothing, close_page});
    toolset_attach_page(world.computer, world.page);
    downloads_attach(world.computer->downloads, world.page);
}

/* Starts or stops it. */
static void display(const char *rest)
{
    if (world.on_display)
        toolset_detach_display(world.computer, &stopped);
    else
        toolset_attach_display(world.computer, x11_screen_create(&world.guest, ":0", screen_size));
    world.on_display = !world.on_display;
}

/* [failed, width, height, x, y, the body in base64, a length to claim for it] */
static void driver(const char *rest)
{
    AUTO_JSON json_t *given = json_of(rest);
    AUTO_BUF struct buf body = {0};
    const char *base64 = json_string_value(json_array_get(given, 5)) ?: "";
    base64_append_decoded(&body, base64, strlen(base64));
    int32_t numbers[5];
    for (size_t i = 0; i < COUNT(numbers); i++)
        numbers[i] = (int32_t)json_as_integer(json_array_get(given, i), 0);
    struct x11_answer head = {
        numbers[0], (uint32_t)json_as_integer(json_array_get(given, 6), (int64_t)body.length),
        numbers[1], numbers[2],
        numbers[3], numbers[4]};
    callee_send(LANE_MAIN, (struct bytes){(const char *)&head, sizeof(head)});
    callee_send(LANE_MAIN, bytes_of(&body));
}

static void send_record(enum record_kind kind, size_t size)
{
    struct tree_record record = tree_record_swap((struct tree_record){kind, .mode = 07777, .size = size});
    callee_send(LANE_MAIN, (struct bytes){(const char *)&record, sizeof(record)});
}

/* The guest sends a download that holds `rest`. */
static void file(const char *rest)
{
    send_record(RECORD_FILE, strlen(rest));
    send_record(RECORD_DATA, strlen(rest));
    callee_send(LANE_MAIN, bytes_of_text(rest));
    send_record(RECORD_LEAVE, 0);
    send_record(RECORD_END, 0);
}

/* {"id", "shown"} */
static void shown(const char *rest)
{
    AUTO_JSON json_t *given = json_of(rest);
    const struct tab *tab = world.page ? page_find_tab(world.page, json_get_string(given, "id", NULL)) : NULL;
    if (tab)
        page_note_shown(world.page, tab, json_get_bool(given, "shown"));
}

/* A person takes control, or hands it back. */
static void person(const char *rest)
{
    if (world.computer->locked_out)
        toolset_let_in(world.computer, 1000);
    else
        toolset_lock_out(world.computer);
}

/* As the keeper does it. */
static void on_request(void *context, struct channel *client, json_t *request)
{
    const struct tool *tool = tool_find(json_get_string(request, "op", ""));
    const struct operation *operation = tool ? operation_find(tool->name) : NULL;
    struct error err = stopped;
    json_object_del(request, "op");
    if (!tool || !(tool->flags & TOOL_BROWSER ? world.page != NULL : world.computer->screen != NULL) ||
        operation_validate(operation, request, &err) < 0) {
        channel_fail(client, &err);
        return;
    }
    AUTO_JSON json_t *arguments = params_select(operation->params, request, true);
    toolset_call(world.computer, tool, arguments, client);
}

static void on_result(void *context, json_t *result, const struct error *err)
{
    struct channel **call = context;
    REQUIRE(*call && mux_is_open(world.client));
    REQUIRE(err || json_is_object(result));
    EXPECT("click-that-navigates", !err);
    EXPECT("console", !err);
    EXPECT("downloads", !err);
    EXPECT("evaluate", !err);
    EXPECT("fill", !err);
    EXPECT("history", !err);
    EXPECT("input", !err);
    EXPECT("navigate", !err);
    EXPECT("outline-with-frames", !err);
    EXPECT("pictures", !err);
    EXPECT("tabs", !err);
    EXPECT("upload", !err);
    EXPECT("x11-driver", !err);
    *call = NULL;
}

static void call(const char *rest)
{
    AUTO_JSON json_t *request = json_of(rest);
    if (!json_get_string(request, "op", NULL) || world.call_count == CALLS_MAX)
        return;
    struct channel **slot = &world.calls[world.call_count++];
    *slot = channel_open(world.client, TAKE(request));
    channel_watch(*slot, NULL, on_result, slot);
}

static struct channel **oldest_call(void)
{
    FOR_EACH(slot, world.calls)
        if (*slot)
            return slot;
    return NULL;
}

/* The client gives a call up. */
static void leave(const char *rest)
{
    struct channel **slot = oldest_call();
    if (slot)
        channel_cancel(TAKE(*slot));
}

static const struct verb verbs[] = {
    {"browser", browser},
    {"display", display},
    {"person", person},
    {"cast", cast},
    {"call", call},
    {"leave", leave},
    {"wait", wait_a_while},
    {"event", event},
    {"answer", answer},
    {"agree", agree},
    {"shown", shown},
    {"aside-event", aside_event},
    {"aside-answer", aside_answer},
    {"aside-hang-up", aside_hang_up},
    {"driver", driver},
    {"file", file},
    {0},
};

static int check_download(const char *path, const struct stat *info, int type, struct FTW *place)
{
    EXPECT("downloads", place->level >= 4 && info->st_size > 0);
    REQUIRE(place->level < 4 || (info->st_mode == (S_IFREG | 0600) && !strchr(".-", path[place->base])));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct stream *near, *far;
    stream_pair(&near, &far);
    memset(&world, 0, sizeof(world));
    world.guest =
        (struct guest_link){callee_connect(), .workspace = "/workspace", .service_home = "/home/agent"};
    const char *yard = yard_open();
    world.guest.site = (struct site){"box", yard, open(yard, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    site_configure(&world.guest.site, NULL, NULL);
    world.handed_over = -1;
    world.computer = toolset_create(&world.guest);
    world.client = mux_create(near, &(struct mux_setup){MUX_CALLER, 64 << 20});
    world.keeper = mux_create(far, &(struct mux_setup){MUX_CALLEE, 64 << 20, on_request});
    stream_pair(&near, &far);
    world.to_monitor = mux_create(near, &(struct mux_setup){MUX_CALLER, MONITOR_JSON_MAX});
    world.monitor = mux_create(far, &(struct mux_setup){MUX_CALLEE, MONITOR_JSON_MAX, on_monitor_request});

    script_run((struct bytes){(const char *)data, size}, verbs, callee_verbs);

    stop_casting();
    pass_time((int64_t)world.call_count * CALL_MS);
    REQUIRE(!oldest_call() && TAILQ_EMPTY(&world.computer->jobs));
    stop_browser();
    if (world.on_display)
        display("");
    hang_up(&world.main);
    hang_up(&world.aside);
    mux_destroy(world.guest.mux);
    mux_destroy(world.client);
    mux_destroy(world.keeper);
    callee_hang_up("");
    pass_time(CALL_MS);
    mux_destroy(world.to_monitor);
    mux_destroy(world.monitor);
    pass_time(CALL_MS);
    REQUIRE(timer_count == 0);
    free(world.computer);
    json_decref(TAKE(stored_downloads));
    close_fd(&world.handed_over);
    site_finish(&world.guest.site);
    REQUIRE(nftw(scratch.yard, check_download, 4, FTW_PHYS) == 0);
    yard_close();
    return 0;
}
