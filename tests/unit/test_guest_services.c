/* The guest's services, ready checks and logs, as a keeper sees them. */
#include "guest_harness.h"

#define START "{'op':'service_start', 'name':'web'"

static void expect_services(const char *expected)
{
    AUTO_CALL *call = ask("{'op':'hello'}", NULL);
    assert_json(json_object_get(call->result, "services"), expected);
}

static void expect_news(const char *status, const char *detail, bool restarting)
{
    TURN_UNTIL(json_array_size(guest.requests) > 0);
    const json_t *news = json_array_get(guest.requests, 0);
    assert_string_equal(json_get_string(news, "op", ""), "service_changed");
    assert_string_equal(json_get_string(news, "name", ""), "web");
    assert_string_equal(json_get_string(news, "status", ""), status);
    assert_string_equal(json_get_string(news, "detail", ""), detail);
    assert_int_equal(json_get_bool(news, "restarting"), restarting);
    json_array_remove(guest.requests, 0);
}

static void expect_log(const char *request, const char *text)
{
    AUTO_CALL *call = ask(request, NULL);
    assert_string_equal(output_of(call), text);
}

static void passes_every_kind_of_check(void **state)
{
    expect(START ", 'ready':[{'file':'flag'}, {'output':'url='}, {'socket':'s'}, {'port':8000},"
                 "{'http':'/flag', 'port':8000}, {'command':['cat', 'flag']}]}",
           "printf 'the ur'; sleep 0.02; printf 'l=ws://x\\r\\n'; echo up >new; mv new flag\n"
           "python3 -c 'import socket, socketserver, http.server as h\n"
           "s = socket.create_server(\"s\", family=socket.AF_UNIX)\n"
           "socketserver.TCPServer((\"127.0.0.1\", 8000), h.SimpleHTTPRequestHandler).serve_forever()'",
           "{'captures':['', 'ws://x', '', '', '', 'up']}");
    expect_error("{'op':'service_start', 'name':'b', 'ready':[{'http':'/no', 'port':8000, 'final':true}]}",
                 SLEEPER, ERR_COMPUTER_FAILED, "GET /no got status 404");
    expect_error(START "}", SLEEPER, ERR_ALREADY_EXISTS, "web");
}

static void retries_a_check_until_it_passes(void **state)
{
    AUTO_CALL *call =
        begin(START ", 'ready':[{'command':['sh', '-c', 'echo >>tries; test -e flag']}]}", SLEEPER);
    wait_for("test $(cat tries | wc -l) -gt 2");
    expect_services("{'web':{'status':'starting'}}");
    expect_output("touch flag", "");
    assert_result(finish(call), "{'captures':['']}");
    expect_services("{'web':{'status':'ready', 'captures':['']}}");
}

static void a_final_check_is_tried_once(void **state)
{
    expect_error(
        START ", 'restart':'always', 'label':'Xvnc',"
              "'ready':[{'command':['sh', '-c', 'echo >>tries; echo no GPU; exit 2'], 'final':true}]}",
        SLEEPER, ERR_COMPUTER_FAILED, "Xvnc is not usable: the check sh exited with status 2: no GPU");
    wait_for("test " SLEEPERS " = 0");
    expect_output("wc -l <tries", "1\n");
}

static void reports_why_it_did_not_start(void **state)
{
    expect_error(START ", 'restart':'always', 'ready':[{'port':1}]}", "echo one; echo two >&2; exit 1",
                 ERR_COMPUTER_FAILED, "sh exited with status 1: one\ntwo");
    expect_error(START ", 'ready':[{'port':1}]}", "seq 10000; exit 1", ERR_COMPUTER_FAILED, "9999\n10000");
    expect_error(START ", 'argv':['nonesuch']}", NULL, ERR_NOT_FOUND, "nonesuch");
    expect_error(START ", 'timeout_ms':400, 'ready':[{'output':'up'}]}", SLEEPER, ERR_TIMEOUT,
                 "sh was not ready within 0.4 s (it has not printed \"up\")");
    wait_for("test " SLEEPERS " = 0");
    assert_json(guest.requests, "[]");
}

static void refuses_bad_requests(void **state)
{
    expect_error(START ", 'ready':[{'moon':1}]}", "", ERR_INVALID_ARGUMENT, "no known kind");
    expect_error(START ", 'ready':[{'http':'/'}]}", "", ERR_INVALID_ARGUMENT, "a port or a socket");
    expect_error(START ", 'restart':'often'}", "", ERR_INVALID_ARGUMENT, "often");
    expect_error("{'op':'service_start', 'name':'a b'}", "", ERR_INVALID_ARGUMENT, "a b");
    expect("{'op':'service_stop', 'name':'unknown'}", NULL, "{}");
    expect_services("{}");
}

static void announces_an_end_and_clears_the_tree(void **state)
{
    expect(START ", 'ready':[{'output':'pid'}]}", "(setsid " SLEEPER " &); echo pid; kill -KILL $$",
           "{'captures':['']}");
    expect_news("failed", "sh was killed by SIGKILL", false);
    wait_for("test " SLEEPERS " = 0");
    expect(START ", 'restart':'on-failure'}", "exit 0", "{'captures':[]}");
    expect_news("stopped", "sh exited with status 0", false);
    expect_services("{'web':{'status':'stopped', 'detail':'sh exited with status 0'}}");
}

static void restarts_by_its_rule(void **state)
{
    expect(START ", 'restart':'always'}", "test -e once && exec " SLEEPER "; touch once", "{'captures':[]}");
    expect_news("stopped", "sh exited with status 0", true);
    expect_news("ready", "", false);
    expect("{'op':'service_stop', 'name':'web'}", NULL, "{}");

    expect(START ", 'restart':'on-failure'}", "exit 3", "{'captures':[]}");
    for (int i = 0; i < 5; i++) {
        expect_news("failed", "sh exited with status 3", true);
        expect_news("ready", "", false);
    }
    expect_news("failed", "sh exited with status 3, after 5 restarts in a row", false);
}

static void stop_covers_parts_and_stubborn_trees(void **state)
{
    expect(START ", 'restart':'always'}", "trap '' TERM; (setsid " SLEEPER " &); " SLEEPER,
           "{'captures':[]}");
    expect("{'op':'service_start', 'name':'web.part'}", SLEEPER, "{'captures':[]}");
    expect("{'op':'service_start', 'name':'webby'}", SLEEPER, "{'captures':[]}");
    wait_for("test " SLEEPERS " = 4");
    AUTO_CALL *stop = begin("{'op':'service_stop', 'name':'web'}", NULL);
    expect(START ", 'ready':[{'output':'others '}]}", "echo others " SLEEPERS "; exec sleep 100",
           "{'captures':['1']}");
    assert_result(finish(stop), "{}");
    assert_json(guest.requests, "[]");
}

static void stop_can_wait_for_a_farewell(void **state)
{
    expect(START "}", "until test -e go; do sleep 0.01; done; touch saved", "{'captures':[]}");
    AUTO_CALL *stop = begin("{'op':'service_stop', 'name':'web', 'wait_ms':600000}", NULL);
    expect_output("touch go", "");
    assert_result(finish(stop), "{}");
    expect_output("ls saved", "saved\n");
    expect_services("{'web':{'status':'stopped'}}");
}

static void only_cancelling_stops_a_start(void **state)
{
    AUTO_CALL *cancelled = begin(START ", 'ready':[{'file':'flag'}]}", SLEEPER);
    wait_for("test " SLEEPERS " = 1");
    channel_cancel(TAKE(cancelled->channel));
    wait_for("test " SLEEPERS " = 0");

    AUTO_CALL *lost = begin(START ", 'ready':[{'file':'flag'}]}", SLEEPER);
    wait_for("test " SLEEPERS " = 1");
    reattach();
    expect_output("touch flag", "");
    expect_news("ready", "", false);
}

static void logs_name_their_sources(void **state)
{
    expect(START ", 'ready':[{'output':'a'}]}", "printf 'a\\nunfinished'; " SLEEPER, "{'captures':['']}");
    expect("{'op':'service_start', 'name':'web.part', 'ready':[{'output':'b'}]}", "echo b; " SLEEPER,
           "{'captures':['']}");
    AUTO_CALL *follower = begin("{'op':'logs', 'follow':true}", NULL);
    AUTO_CALL *detached = ask("{'op':'exec', 'detach':true}", "cat; echo c >&2");
    assert_true(json_get_integer(detached->result, "pid", 0) > 1);
    TURN_UNTIL(streq(output_of(follower), "web: a\nweb: unfinished\nweb.part: b\nexec: c\n"));
    expect_log("{'op':'logs', 'service':'web'}", "a\nunfinished\nweb.part: b\n");
    expect_log("{'op':'logs', 'service':'exec'}", "c\n");
    AUTO_CALL *unknown = ask("{'op':'logs', 'service':'wbe'}", NULL);
    assert_int_equal(unknown->err.code, ERR_NOT_FOUND);
    assert_string_equal(unknown->err.hint, "the logs are: web, exec");
}

static void stop_gives_the_grace_asked_for_and_names_what_outlasts_it(void **state)
{
    expect(START ", 'ready':[{'output':'up'}]}",
           "trap 'sleep 1.2; echo saved >/tmp/saved; exit' TERM; echo up; " SLEEPER " & wait",
           "{'captures':['']}");
    wait_for("test " SLEEPERS " = 1");
    expect("{'op':'service_stop', 'name':'web', 'grace_ms':10000}", NULL, "{'ended':[]}");
    expect_output("cat /tmp/saved", "saved\n");

    expect(START "}", "trap '' TERM; exec " SLEEPER, "{'captures':[]}");
    wait_for("test " SLEEPERS " = 1");
    expect("{'op':'service_stop', 'name':'web', 'grace_ms':0}", NULL, "{'ended':['tail']}");
}

static void a_slow_follower_skips(void **state)
{
    AUTO_CALL *follower = begin("{'op':'logs', 'follow':true}", NULL);
    follower->paused = true;
    expect(START ", 'ready':[{'output':'end'}]}", "seq 300000; echo end; " SLEEPER, "{'captures':['']}");
    follower->paused = false;
    on_call_output(follower);
    TURN_UNTIL(strstr(output_of(follower), "web: end\n"));
    assert_non_null(strstr(output_of(follower), " bytes skipped]\nweb: "));
    assert_in_range(follower->output[LANE_MAIN].length, 1, 1 << 20);

    AUTO_CALL *recent = ask("{'op':'logs', 'service':'web'}", NULL);
    const char *kept = strstr(output_of(recent), " bytes skipped]\n");
    assert_non_null(kept);
    kept += strlen(" bytes skipped]\n");
    size_t first = strtoul(kept, NULL, 10);
    assert_int_equal(strlen(kept), (300001 - first) * strlen("123456\n") + strlen("end\n"));
}

int main(int argc, char **argv)
{
    if (argc > 1)
        be_guest();
    const struct CMUnitTest tests[] = {
        GUEST_TEST(passes_every_kind_of_check),
        GUEST_TEST(retries_a_check_until_it_passes),
        GUEST_TEST(a_final_check_is_tried_once),
        GUEST_TEST(reports_why_it_did_not_start),
        GUEST_TEST(refuses_bad_requests),
        GUEST_TEST(announces_an_end_and_clears_the_tree),
        GUEST_TEST(restarts_by_its_rule),
        GUEST_TEST(stop_covers_parts_and_stubborn_trees),
        GUEST_TEST(stop_can_wait_for_a_farewell),
        GUEST_TEST(only_cancelling_stops_a_start),
        GUEST_TEST(logs_name_their_sources),
        GUEST_TEST(a_slow_follower_skips),
        GUEST_TEST(stop_gives_the_grace_asked_for_and_names_what_outlasts_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
