/* What a browser can send without end must not make the page driver's memory or work grow with it. */
#include "../fuzz/scratch.h"

#include "confined/gateway/cdp/cdp_route.h"
#include "confined/link/monitor.h"
#include "confined/tools/browser/console.h"
#include "confined/tools/browser/download_name.h"
#include "confined/tools/browser/downloads.h"
#include "lib/base/foreign_json.h"
#include "lib/base/text.h"
#include "lib/http/await.h"
#include "lib/http/websocket.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct peer connections[2]; /* the page's, and the console's */
static size_t connection_count, json_blocks, most_json_blocks, saves, timers;
static struct page *page;
static const struct error ended = {ERR_UNAVAILABLE};

static void *count_malloc(size_t size)
{
    json_blocks++;
    most_json_blocks = MAX(most_json_blocks, json_blocks);
    return malloc(size);
}

static void count_free(void *block)
{
    json_blocks--;
    free(block);
}

__typeof__(monitor_store) __wrap_monitor_store;
struct channel *__wrap_monitor_store(const char *file, json_t *content, bool durable, channel_done_fn *done,
                                     void *context)
{
    saves++;
    json_decref(content);
    return NULL;
}

/* Each call that waits has a timer. */
__typeof__(timer_new) __wrap_timer_new, __real_timer_new;
struct timer *__wrap_timer_new(loop_fn *fn, void *context)
{
    timers++;
    return __real_timer_new(fn, context);
}

__typeof__(timer_destroy) __wrap_timer_destroy, __real_timer_destroy;
void __wrap_timer_destroy(struct timer *timer)
{
    timers -= timer != NULL;
    __real_timer_destroy(timer);
}

static struct stream *dial(void *context)
{
    return peer_open(&connections[connection_count++]);
}

static void accept_handshake(struct peer *peer)
{
    struct http_reader *reader = http_reader_create(HTTP_REQUESTS);
    struct websocket_key key;
    struct error err;
    settle();
    http_read(reader, peer->received.data, peer->received.length, false, &err);
    assert_int_equal(websocket_check_request(http_reader_head(reader), &key, &err), 0);
    websocket_write_response(peer->stream, &key);
    http_reader_destroy(reader);
    settle();
}

static void say(struct peer *peer, const char *format, ...)
{
    AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    websocket_write(peer->stream, WEBSOCKET_SERVER,
                    &(struct websocket_message){WEBSOCKET_TEXT, text, length});
}

static void open_tab(struct peer *peer, int number)
{
    say(peer,
        "{\"method\":\"Target.attachedToTarget\",\"params\":{\"sessionId\":\"S%d\","
        "\"targetInfo\":{\"targetId\":\"T%d\",\"type\":\"page\"}}}",
        number, number);
}

static void on_lost(void *context, const struct error *why)
{
    fail_msg("%s", why->message);
}

static int connect_page(void **state)
{
    connection_count = 0;
    page = page_connect("/", &(struct page_setup){{640, 480}, false, dial, do_nothing, on_lost});
    accept_handshake(&connections[0]);
    return 0;
}

static int close_page(void **state)
{
    page_close(page, &ended);
    for (size_t i = 0; i < connection_count; i++) {
        AUTO_BUF struct buf received = peer_finish(&connections[i]);
    }
    return 0;
}

static void tabs_that_come_and_go_leave_no_call_waiting(void **state)
{
    size_t before = timers;
    for (int i = 0; i < 100; i++) {
        open_tab(&connections[0], i);
        say(&connections[0], "{\"method\":\"Target.detachedFromTarget\",\"params\":{\"sessionId\":\"S%d\"}}",
            i);
    }
    settle();
    assert_null(page_active_tab(page));
    assert_int_equal(timers, before);
}

static void on_answer(void *code, json_t *result, const struct error *err)
{
    *(enum error_code *)code = err ? err->code : ERR_INTERNAL;
}

static void a_message_of_too_many_values_is_not_parsed(void **state)
{
    AUTO_BUF struct buf values = {0};
    buf_append_text(&values, "[0");
    for (int i = 0; i < FOREIGN_VALUES_MAX; i++)
        buf_append_text(&values, ",0");
    buf_append_text(&values, "]");
    enum error_code code = ERR_TIMEOUT;
    cdp_call(page_cdp(page), NULL, "Target.getTargets", NULL, 60000, on_answer, &code);
    most_json_blocks = json_blocks = 0;
    say(&connections[0], "{\"method\":\"Target.targetInfoChanged\",\"params\":%s}", values.data);
    say(&connections[0], "{\"id\":3,\"result\":{\"targetInfos\":%s}}", values.data);
    settle();
    assert_int_equal(code, ERR_TOO_LARGE);
    assert_null(cdp_listing_rewrite(values.data, values.length, ""));
    assert_in_range(most_json_blocks, 0, 100);
}

static void old_tabs_give_up_messages_to_new_ones(void **state)
{
    struct console *console = console_create(page);
    accept_handshake(&connections[1]);
    size_t when_full = 0, before = json_blocks;
    for (int tab = 0; tab < 100; tab++) {
        open_tab(&connections[1], tab);
        for (int i = 0; i < MIN(200, 10000 / (tab + 1)); i++)
            say(&connections[1], "{\"method\":\"Log.entryAdded\",\"sessionId\":\"S%d\"}", tab);
        settle();
        if (tab == 49)
            when_full = json_blocks - before;
    }
    assert_in_range(json_blocks - before, when_full / 2, when_full + when_full / 20);
    console_destroy(console);
}

static void on_announced(void *context, const char *method, json_t *params)
{
}

static void on_downloads_finished(void *context, const json_t *cut_short, const struct error *unsaved)
{
}

static void a_burst_of_downloads_is_stored_once(void **state)
{
    const struct guest_link guest = {.site.dir_fd = -1};
    struct downloads *downloads = downloads_create(
        &(struct downloads_setup){&guest, "/nonexistent", .blocked = true, .announce = on_announced});
    downloads_attach(downloads, page);
    for (int i = 0; i < 100; i++)
        say(&connections[0], "{\"method\":\"Browser.downloadWillBegin\",\"params\":{\"guid\":\"%d\"}}", i);
    settle();
    assert_int_equal(saves, 1);
    downloads_detach(downloads);
    downloads_finish(downloads, on_downloads_finished, NULL);
    settle();
}

static void the_first_free_name_is_found(void **state)
{
    const char *folder = yard_open();
    for (int64_t copy = 0; copy < 70; copy++) {
        assert_int_equal(download_free_copy(folder, "a.txt", 0), copy);
        assert_int_equal(download_free_copy(folder, "a.txt", copy + 1), copy + 1);
        AUTO_FREE char *name = download_name("a.txt", copy), *path = xasprintf("%s/%s", folder, name);
        assert_int_equal(mkdir(path, 0700), 0);
    }
    yard_close();
}

int main(void)
{
    json_set_alloc_funcs(count_malloc, count_free);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(tabs_that_come_and_go_leave_no_call_waiting, connect_page,
                                        close_page),
        cmocka_unit_test_setup_teardown(a_message_of_too_many_values_is_not_parsed, connect_page, close_page),
        cmocka_unit_test_setup_teardown(old_tabs_give_up_messages_to_new_ones, connect_page, close_page),
        cmocka_unit_test_setup_teardown(a_burst_of_downloads_is_stored_once, connect_page, close_page),
        cmocka_unit_test(the_first_free_name_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
