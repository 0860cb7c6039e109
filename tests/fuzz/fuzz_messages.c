/*
 * The smaller readers of outside text, a verb for each: JavaScript's JSON, the gateway's view of CDP, MCP,
 * tools' arguments, names and URLs, and what git, the AWS CLI and a remote placement print.
 */
#include "callee.h"
#include "virtual_loop.h"

#include "confined/gateway/cdp/cdp_command.h"
#include "confined/gateway/cdp/cdp_route.h"
#include "confined/gateway/cdp/cdp_traffic.h"
#include "confined/tools/browser/download_name.h"
#include "confined/tools/browser/page_load.h"
#include "confined/tools/browser/refs.h"
#include "confined/tools/core/excerpt.h"
#include "confined/tools/input/plan.h"
#include "host/mcp/mcp.h"
#include "host/placement/remote_call.h"
#include "host/repo/remote.h"
#include "lib/http/websocket_codec.h"
#include "model/secret/aws_credentials.h"

#include "model/options/config.h"
#include <limits.h>

#define BASE_URL "ws://gateway.test/token"

static struct {
    struct cdp_traffic *traffic;
    struct websocket_decoder *client; /* of all that the gateway's client is sent */
    bool is_broken;
    struct session *session;
    struct mcp *mcp;
    size_t answers_due;
    struct plan plan;
    struct bytes printed; /* by the next programs to be run, with a tab between them */
} world;

__typeof__(process_run) __wrap_process_run;
int __wrap_process_run(const struct process *process, int64_t timeout_ms, size_t limit,
                       struct process_result *result, struct error *err)
{
    append_unescaped(&result->output, take_until(&world.printed, "\t"));
    return 0;
}

/* Whatever jansson reads is read alike, and whatever is read can be written and read again. */
static void foreign(const char *rest)
{
    AUTO_FREE char *copy = exact_copy(bytes_of_text(rest));
    AUTO_JSON json_t *ours = json_load_foreign(copy, strlen(rest));
    AUTO_JSON json_t *plain = json_loads(rest, JSON_ALLOW_NUL, NULL);
    REQUIRE(!plain || json_equal(ours, plain));
    EXPECT("javascript-json", ours && !plain);
    AUTO_FREE char *text = json_dumps(ours, JSON_COMPACT);
    AUTO_JSON json_t *again = text ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
    REQUIRE(!ours || json_equal(ours, again));
}

static void listing(const char *rest)
{
    AUTO_FREE char *text = cdp_listing_rewrite(rest, strlen(rest), BASE_URL);
    AUTO_JSON json_t *shown = text ? json_of(text) : NULL;
    EXPECT("cdp-listing", text && strstr(text, BASE_URL "/devtools/page/T1"));
    for (size_t i = 0; i <= json_array_size(shown); i++) {
        const json_t *target = json_array_get(shown, i) ?: shown;
        REQUIRE(after_prefix(json_get_string(target, "webSocketDebuggerUrl", BASE_URL), BASE_URL));
        REQUIRE(!json_object_get(target, "devtoolsFrontendUrl"));
    }
}

static void on_activated(void *context, const char *target)
{
    REQUIRE(target);
    EXPECT("cdp-traffic", streq(target, "T2"));
}

/* The gateway's own messages must never land inside one of the browser's. */
static void give_client(struct bytes frames, bool are_ours)
{
    struct websocket_message message;
    struct error err;
    int got;
    size_t count = 0;
    while ((got = websocket_decode(world.client, &frames.data, &frames.length, &message, &err)) > 0) {
        AUTO_JSON json_t *json =
            are_ours ? json_loadb(message.data, message.length, JSON_ALLOW_NUL, NULL) : NULL;
        REQUIRE(!are_ours || json_is_object(json));
        count++;
    }
    REQUIRE(!are_ours || (got == 0 && count > 0));
    world.is_broken |= got < 0;
}

static struct cdp_traffic *traffic(void)
{
    if (!world.traffic) {
        world.traffic = cdp_traffic_create("T1", on_activated, NULL);
        world.client = websocket_decoder_create(WEBSOCKET_SERVER, 1 << 20, false);
        cdp_traffic_block_downloads(world.traffic);
    }
    return world.traffic;
}

static void flush_own_messages(void)
{
    AUTO_BUF struct buf frames = {0};
    struct error err;
    if (!world.is_broken && cdp_traffic_own_messages(traffic(), true, &frames, &err) == 0 &&
        frames.length > 0)
        give_client(bytes_of(&frames), true);
}

static void require_harmless(const char *text, size_t length, bool is_wrapped)
{
    AUTO_JSON json_t *command = json_load_foreign(text, length);
    const char *method = json_get_string(command, "method", "");
    REQUIRE(!streq(method, "Browser.setDownloadBehavior") && !streq(method, "Page.setDownloadBehavior"));
    REQUIRE(!streq(method, "Target.exposeDevToolsProtocol"));
    if (!streq(method, "Target.sendMessageToTarget"))
        return;
    const json_t *inner = json_object_get(json_object_get(command, "params"), "message");
    REQUIRE(!is_wrapped && json_is_string(inner));
    require_harmless(json_string_value(inner), json_string_length(inner), true);
}

/* No command about downloads gets through, as a real parser reads it. */
static void command(const char *rest)
{
    AUTO_BUF struct buf sent = {0}, passed = {0};
    struct error err;
    websocket_encode(&sent, WEBSOCKET_CLIENT,
                     &(struct websocket_message){WEBSOCKET_TEXT, rest, strlen(rest)});
    REQUIRE(cdp_traffic_from_client(traffic(), sent.data, sent.length, &passed, &err) == 0);
    EXPECT("cdp-traffic", passed.length > 0);
    if (passed.length > 0)
        require_harmless(rest, strlen(rest), false);
    flush_own_messages();
}

static void from_browser(struct bytes frames)
{
    struct error err;
    while (frames.length > 0 && !world.is_broken) {
        struct bytes piece = take_piece(&frames, IN_PIECES);
        world.is_broken = cdp_traffic_from_browser(traffic(), piece.data, piece.length, &err) < 0;
        give_client(piece, false);
        flush_own_messages();
    }
}

static void event(const char *rest)
{
    AUTO_BUF struct buf frame = {0};
    websocket_encode(&frame, WEBSOCKET_SERVER,
                     &(struct websocket_message){WEBSOCKET_TEXT, rest, strlen(rest)});
    from_browser(bytes_of(&frame));
}

static void frames(const char *rest)
{
    AUTO_BUF struct buf bytes = {0};
    append_unescaped(&bytes, bytes_of_text(rest));
    from_browser(bytes_of(&bytes));
}

static void announce(const char *rest)
{
    AUTO_JSON json_t *params = json_of(rest);
    cdp_traffic_announce_download(traffic(), "Browser.downloadProgress", params);
    flush_own_messages();
}

static struct mux *connect_keeper(const char *name, struct error *err)
{
    return callee_connect();
}

/* An agent's message leads only to its own tools, and to starting the browser. */
static void check_request(const json_t *request)
{
    const char *operation = json_get_string(request, "op", "");
    REQUIRE(tool_operation(operation, &(struct error){0}) || streq(operation, "status") ||
            streq(operation, "browser_start"));
}

static void on_mcp_answer(void *context, const char *answer)
{
    AUTO_JSON json_t *json = answer ? json_loads(answer, JSON_ALLOW_NUL, NULL) : NULL;
    const json_t *first = json_array_get(json, 0) ?: json;
    REQUIRE(world.answers_due-- > 0);
    EXPECT("mcp", json_object_get(json_object_get(first, "result"), "protocolVersion"));
    EXPECT("mcp", answer && strstr(answer, "image/png"));
    EXPECT("mcp-stateless", json_object_get(first, "result"));
    REQUIRE(!answer ||
            (!strchr(answer, '\n') && !json_object_get(first, "result") != !json_object_get(first, "error")));
}

static void mcp(const char *rest)
{
    if (!world.mcp) {
        AUTO_JSON json_t *options = json_object();
        world.session = session_attach("sandbox", options, connect_keeper);
        world.mcp = mcp_create(world.session);
    }
    enum rpc_code code;
    struct error err;
    AUTO_JSON json_t *message = mcp_parse(rest, strlen(rest), &code, &err);
    world.answers_due += message != NULL;
    if (message)
        mcp_receive(world.mcp, message, on_mcp_answer, NULL);
}

static int compile(const char *name, const json_t *arguments, struct plan *plan, struct error *err)
{
    if (screen_area_parse(json_get_string(arguments, "frame_id", NULL), plan->area.extent, &plan->area, err) <
        0)
        return -1;
    if (streq(name, "computer_screenshot"))
        return screen_area_select(plan->picture.extent, &plan->area, json_object_get(arguments, "region"),
                                  (int)json_get_integer(arguments, "max_width", 0), &plan->picture, err);
    if (streq(name, "computer_action"))
        return action_compile(json_object_get(arguments, "action"), plan, err);
    return after_prefix(name, "computer_") ? gesture_compile(name, arguments, plan, err) : 0;
}

/* NAME ARGUMENTS. The pointer and the picture stay on the screen, and undoing leaves no new key held. */
static void tool(const char *rest)
{
    static const struct size screen = {1280, 800};
    struct bytes line = bytes_of_text(rest);
    AUTO_FREE char *name = text_of(take_until(&line, " "));
    AUTO_JSON json_t *given = json_of(line.data);
    struct error err;
    const struct operation *operation = tool_operation(name, &err);
    if (!operation || !given || operation_validate(operation, given, &err) < 0)
        return;
    AUTO_JSON json_t *arguments = params_select(operation->params, given, true);
    struct input_state before = world.plan.state, after = before;
    struct plan plan = {
        .state = before, .area = screen_area_whole(screen), .picture = screen_area_whole(screen)};
    AUTO_BATCH struct batch releases = {0};
    if (compile(name, arguments, &plan, &err) == 0) {
        EXPECT("tool-arguments", streq(name, "computer_click") && plan.batch.count > 0);
        EXPECT("tool-arguments", streq(name, "computer_type") && plan.batch.count > 0);
        EXPECT("vendor-actions", strstr(rest, "left_click_drag") && plan.batch.count > 0);
        EXPECT("vendor-actions", strstr(rest, "keypress") && plan.batch.count > 0);
        for (size_t i = 0; i < plan.batch.count; i++) {
            input_apply(&after, &plan.batch.events[i]);
            REQUIRE(after.pointer.x >= 0 && after.pointer.x < screen.width);
            REQUIRE(after.pointer.y >= 0 && after.pointer.y < screen.height);
        }
        AUTO_JSON json_t *id = screen_area_id(&plan.picture);
        REQUIRE(screen_area_parse(json_string_value(id), screen, &plan.picture, &err) == 0);
        batch_undo(&plan.batch, &before, &releases);
        for (size_t i = 0; i < releases.count; i++)
            input_apply(&after, &releases.events[i]);
        REQUIRE(!(after.buttons & ~before.buttons));
        for (size_t i = 0; i < KEY_COUNT_MAX; i++)
            REQUIRE(!after.keys[i] || before.keys[i]);
        world.plan.state = plan.state;
    }
    batch_clear(&plan.batch);
}

/* As the name of a download, a URL, a ref, and a text to be cut. */
static void text(const char *rest)
{
    AUTO_BUF struct buf bytes = {0};
    append_unescaped(&bytes, bytes_of_text(rest));
    const char *given = buf_text(&bytes);
    AUTO_FREE char *name = download_name(given, 1000), *url = typed_url_complete(given);
    AUTO_JSON json_t *valid = json_string(name);
    REQUIRE(valid && strlen(name) <= NAME_MAX && !strchr(".-", *name) && !strpbrk(name, "/\n\033"));
    char tag[TAG_SIZE];
    int64_t number;
    REQUIRE(!ref_parse(given, tag, &number) || (strstr(given, tag) && number >= 0));
    EXPECT("names-and-urls", ref_parse(given, tag, &number) && number == 12);
    EXPECT("names-and-urls", strstr(name, ".tar.gz"));
    for (size_t offset = 0, size = strlen(given); offset < size;) {
        AUTO_JSON json_t *part = excerpt(given, size, offset, 64);
        size_t next = (size_t)json_get_integer(part, "next_offset", (int64_t)size);
        REQUIRE(part && next > offset);
        offset = next;
    }
}

static void git_remote(const char *rest)
{
    struct remote remote = {0};
    struct error err;
    if (remote_parse(rest, &remote, &err) < 0)
        return;
    AUTO_FREE char *name = remote_sandbox_name(&remote), *label = remote_label(&remote);
    REQUIRE(check_name(name, &err) == 0 && *label != '-' && !strstr(label, "/../") && !strpbrk(label, "@: "));
    EXPECT("git-remotes", strstr(label, "owner/name"));
}

static void aws(const char *rest)
{
    struct aws_credentials credentials;
    struct error err;
    int result = aws_credentials_parse(rest, &credentials, &err);
    EXPECT("aws-credentials", result == 0 && credentials.expires);
    if (result < 0)
        REQUIRE(!strstr(err.message, "secret"));
    else
        REQUIRE(credentials.expires || credentials.expiry == 0);
}

/* What the programs print that are run for one call of a remote placement. */
static void far(const char *rest)
{
    AUTO_RECORD struct remote_answer answer = {0};
    const struct site site = {"sandbox", "/", -1,
                              .settings = &(struct config){.placement = "docker://container"}};
    enum fate fate;
    struct error err = {0};
    world.printed = bytes_of_text(rest);
    if (remote_call(&site, "probe", NULL, 1, &answer, &fate, &err) == 0)
        REQUIRE(!answer.error && !answer.missing && fate == FATE_RUNNING);
    else
        REQUIRE(error_code_name(err.code));
    EXPECT("remote-answers", answer.running);
}

static const struct verb verbs[] = {
    {"json", foreign},      {"listing", listing},
    {"command", command},   {"event", event},
    {"frames", frames},     {"announce", announce},
    {"mcp", mcp},           {"tool", tool},
    {"text", text},         {"git", git_remote},
    {"aws", aws},           {"far", far},
    {"wait", wait_a_while}, {0},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    callee.check = check_request;
    script_run((struct bytes){(const char *)data, size}, verbs, callee_verbs);
    cdp_traffic_destroy(world.traffic);
    websocket_decoder_destroy(world.client);
    if (world.mcp) {
        mcp_destroy(world.mcp);
        session_destroy(world.session);
    }
    callee_hang_up("");
    REQUIRE(world.answers_due == 0 && timer_count == 0);
    memset(&world, 0, sizeof(world));
    return 0;
}
