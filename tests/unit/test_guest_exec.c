/* The guest's commands, sockets and shutdown, as a keeper sees them. */
#include "guest_harness.h"

static void keeps_streams_and_status_apart(void **state)
{
    AUTO_CALL *call = ask("{'op':'exec'}", "cat; echo out >/dev/stdout; echo err >/dev/stderr; exit 3");
    assert_result(call, "{'exit_code':3}");
    assert_string_equal(output_of(call), "out\n");
    assert_string_equal(buf_text(&call->output[LANE_STDERR]), "err\n");
    expect("{'op':'exec'}", "kill -USR1 $$", "{'exit_code':138, 'signal':10}");
    expect("{'op':'exec'}", "kill -KILL $$", "{'exit_code':137, 'signal':9}");
}

static void starts_from_a_clean_state(void **state)
{
    expect_output("ls /proc/$$/fd; umask; ulimit -Sn; cat /proc/$$/oom_score_adj; pwd\n"
                  "test $(cut -d' ' -f6 /proc/$$/stat) = $$ && echo leader",
                  "0\n1\n2\n0022\n1024\n500\n/workspace\nleader\n");
    AUTO_CALL *call = ask("{'op':'exec', 'argv':['grep', '^Sig[BI]', '/proc/self/status']}", NULL);
    assert_string_equal(output_of(call), "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
}

static void layers_the_environment(void **state)
{
    AUTO_CALL *first = ask("{'op':'hello', 'env':{'OLD':'1'}}", NULL);
    AUTO_CALL *second = ask("{'op':'hello', 'env':{'A':'1', 'B':'1', 'LANG':'C'}}", NULL);
    assert_json(json_object_get(first->result, "isolation"), "{}");
    assert_string_equal(json_get_string(second->result, "workspace", ""), "/workspace");
    AUTO_CALL *call = ask("{'op':'exec', 'env':{'B':'\\udbff\\udeff'}}", "echo $OLD$A $B $LANG $USER $HOME");
    assert_string_equal(output_of(call), "1 \xff C agent /home/agent\n");
}

static void explains_what_cannot_run(void **state)
{
    expect_error("{'op':'exec', 'argv':[]}", NULL, ERR_INVALID_ARGUMENT, "argv");
    expect_error("{'op':'exec', 'user':'bob'}", "", ERR_INVALID_ARGUMENT, "bob");
    expect_error("{'op':'exec', 'env':{'A=B':''}}", "", ERR_INVALID_ARGUMENT, "A=B");
    expect_error("{'op':'exec', 'cwd':'gone'}", "", ERR_NOT_FOUND, "/workspace/gone");
    expect_error("{'op':'dance'}", NULL, ERR_INVALID_ARGUMENT, "dance");
    expect_output("echo 'exit $1' >plain; cp plain bare; printf '#!/bin/sh\\r\\n' >crlf; chmod +x bare crlf",
                  "");
    expect("{'op':'exec', 'argv':['./bare', '7']}", NULL, "{'exit_code':7}");

    static const struct {
        const char *request, *message;
        int exit_code;
    } cases[] = {
        {"{'op':'exec', 'argv':['nonesuch']}", "nonesuch: command not found", 127},
        {"{'op':'exec', 'argv':['nonesuch'], 'detach':true}", "nonesuch: command not found", 127},
        {"{'op':'exec', 'argv':['./crlf']}", "cannot run ./crlf: its interpreter was not found", 127},
        {"{'op':'exec', 'argv':['./plain']}", "cannot run ./plain: Permission denied", 126},
        {"{'op':'exec', 'argv':['/tmp']}", "cannot run /tmp: Is a directory", 126},
    };
    FOR_EACH(item, cases) {
        AUTO_CALL *call = ask(item->request, NULL);
        assert_int_equal(json_get_integer(call->result, "exit_code", 0), item->exit_code);
        assert_string_equal(json_get_string(json_object_get(call->result, "error"), "message", ""),
                            item->message);
    }
}

static void leaves_background_jobs_alive(void **state)
{
    expect_output("mkfifo go; (read x <go; head -c 300000 /dev/zero && touch printed) & echo hi", "hi\n");
    expect_output("echo >go", "");
    wait_for("test -e printed");
}

static void timeout_ends_the_whole_tree(void **state)
{
    AUTO_CALL *call =
        ask("{'op':'exec', 'timeout_ms':500}", "trap '' TERM; (setsid " SLEEPER " &); echo part; " SLEEPER);
    assert_result(call, "{'exit_code':124, 'timed_out':true, 'signal':9}");
    assert_string_equal(output_of(call), "part\n");
    expect_output("echo " SLEEPERS, "0\n");
}

static void cancel_ends_the_whole_tree(void **state)
{
    AUTO_CALL *call = begin("{'op':'exec'}", "(setsid " SLEEPER " &); " SLEEPER);
    wait_for("test " SLEEPERS " = 2");
    channel_cancel(TAKE(call->channel));
    wait_for("test " SLEEPERS " = 0");
}

static void survives_harm_to_the_subreaper(void **state)
{
    expect("{'op':'exec'}", "kill -STOP $PPID; exit 4", "{'exit_code':4}");
    for (int i = 0; i < 20; i++)
        expect("{'op':'exec'}", "kill -KILL $PPID; exit 5", "{'exit_code':5}");
    expect("{'op':'exec', 'timeout_ms':300}", "kill -KILL $PPID; " SLEEPER " & " SLEEPER,
           "{'exit_code':124, 'timed_out':true, 'signal':15}");
    expect_output("echo " SLEEPERS, "0\n");
}

static void carries_bulk_data_both_ways(void **state)
{
    AUTO_BUF struct buf data = {0};
    for (size_t i = 0; i < 3 << 20; i++)
        buf_append(&data, (char[]){pattern_at(i)}, 1);
    AUTO_CALL *call = begin("{'op':'exec', 'argv':['cat']}", NULL);
    stream_write(call->lanes[LANE_MAIN], data.data, data.length);
    stream_end(call->lanes[LANE_MAIN]);
    finish(call);
    assert_int_equal(call->output[LANE_MAIN].length, data.length);
    assert_memory_equal(output_of(call), data.data, data.length);
}

static void a_slow_reader_gets_everything(void **state)
{
    AUTO_CALL *call = begin("{'op':'exec'}", "head -c 200000 /dev/zero; touch done");
    call->paused = true;
    wait_for("test -e done");
    assert_false(call->answered);
    assert_int_equal(finish(call)->output[LANE_MAIN].length, 200000);
}

static void a_reader_that_leaves_causes_sigpipe(void **state)
{
    AUTO_CALL *call = begin("{'op':'exec', 'argv':['yes']}", NULL);
    TURN_UNTIL(*output_of(call));
    stream_close(TAKE(call->lanes[LANE_MAIN]));
    assert_result(finish(call), "{'exit_code':141, 'signal':13}");
}

static void outlives_a_lost_stream(void **state)
{
    AUTO_CALL *call = begin("{'op':'exec'}", "echo up; cat; head -c 1000000 /dev/zero && touch done");
    TURN_UNTIL(*output_of(call));
    reattach();
    wait_for("test -e done");
}

static void drives_a_terminal(void **state)
{
    AUTO_CALL *call = begin("{'op':'exec', 'tty':{'rows':40, 'columns':120}}",
                            "stty -echo; stty size </dev/tty >/dev/stdout; read x; stty size; exec cat");
    TURN_UNTIL(streq(output_of(call), "40 120\r\n"));
    channel_send(call->channel, parse("{'rows':10, 'columns':20}"));
    stream_write_text(call->lanes[LANE_MAIN], "\nup\n");
    TURN_UNTIL(streq(output_of(call), "40 120\r\n10 20\r\nup\r\n"));
    stream_write_text(call->lanes[LANE_MAIN], "\003");
    assert_result(finish(call), "{'exit_code':130, 'signal':2}");

    AUTO_CALL *unfinished_line = begin("{'op':'exec', 'tty':{}}", "test $(cat) = abc && seq 20000");
    stream_write_text(unfinished_line->lanes[LANE_MAIN], "abc");
    stream_end(unfinished_line->lanes[LANE_MAIN]);
    assert_non_null(strstr(output_of(finish(unfinished_line)), "\r\n20000\r\n"));
}

static void forwards_a_signal_sent_at_once(void **state)
{
    AUTO_CALL *call = begin("{'op':'exec', 'argv':['cat']}", NULL);
    channel_send(call->channel, parse("{'signal':1}"));
    assert_result(finish(call), "{'exit_code':129, 'signal':1}");
}

static void finds_programs(void **state)
{
    expect_output("mkfifo -m 755 fifo; touch tool; chmod +x tool", "");
    expect("{'op':'find', 'programs':['env', 'nonesuch', './tool', './fifo', '/tmp', '']}", NULL,
           "{'paths':['/usr/bin/env', null, '/workspace/./tool', null, null, null]}");
}

static void dials_both_loopbacks_and_paths(void **state)
{
    expect_error("{'op':'dial', 'port':81}", NULL, ERR_UNAVAILABLE, "port 81");
    expect_error("{'op':'dial', 'port':65536}", NULL, ERR_INVALID_ARGUMENT, "port");
    expect_error("{'op':'dial', 'path':'gone'}", NULL, ERR_NOT_FOUND, "/workspace/gone");
    AUTO_CALL *server = begin(
        "{'op':'exec'}",
        "python3 -uc 'from socket import *\n"
        "all = [create_server((\"127.0.0.1\", 8004)), create_server((\"::1\", 8006), family=AF_INET6),\n"
        "       create_server(\"s\", family=AF_UNIX)]\n"
        "print()\n"
        "for s in all: c = s.accept()[0]; c.send(c.makefile(\"rb\").read().upper()); c.close()'");
    TURN_UNTIL(*output_of(server));
    static const char *const requests[] = {"{'op':'dial', 'port':8004}", "{'op':'dial', 'port':8006}",
                                           "{'op':'dial', 'path':'s'}"};
    FOR_EACH(request, requests) {
        AUTO_CALL *call = begin(*request, NULL);
        stream_write_text(call->lanes[LANE_MAIN], "ping");
        stream_end(call->lanes[LANE_MAIN]);
        assert_string_equal(output_of(finish(call)), "PING");
    }
}

static void connections_wait_for_a_keeper(void **state)
{
    expect("{'op':'listen', 'port':3128, 'tag':'first'}", NULL, "{}");
    expect("{'op':'listen', 'port':3128, 'tag':'second'}", NULL, "{}");
    AUTO_CALL *call = begin("{'op':'exec'}", "echo up; cat; bash -c 'cat </dev/tcp/127.0.0.1/3128 >got'");
    TURN_UNTIL(*output_of(call));
    mux_destroy(TAKE(guest.mux));
    turn_for(200);
    reattach();
    wait_for("grep -qx first got");
    assert_json(guest.requests, "[{'op':'accept', 'port':3128, 'tag':'first'}]");
}

static void a_flood_of_connections_waits_its_turn(void **state)
{
    expect("{'op':'listen', 'port':3128}", NULL, "{}");
    AUTO_CALL *flood = begin("{'op':'exec'}", "ulimit -n 2200; bash -c 'for i in {1..2100}; do exec "
                                              "{fd}</dev/tcp/127.0.0.1/3128; done; echo; read'");
    TURN_UNTIL(*output_of(flood) && json_array_size(guest.requests) >= 2048);
    expect_output("echo alive", "alive\n");
    assert_int_equal(json_array_size(guest.requests), 2048);
    stream_end(flood->lanes[LANE_MAIN]);
    TURN_UNTIL(json_array_size(guest.requests) == 2100);
}

static void blames_memory_only_when_the_kernel_does(void **state)
{
    expect("{'op':'exec'}", "printf 'pgfault 1\\noom_kill 1\\n' >/tmp/vmstat", "{'exit_code':0}");
    expect("{'op':'exec'}", "kill -KILL $$", "{'exit_code':137, 'signal':9}");
    AUTO_CALL *call = begin("{'op':'exec'}",
                            "echo; read x; printf 'pgfault 1\\noom_kill 2\\n' >/tmp/vmstat; kill -KILL $$");
    TURN_UNTIL(*output_of(call));
    stream_end(call->lanes[LANE_MAIN]);
    assert_result(finish(call), "{'exit_code':137, 'signal':9, 'out_of_memory':true}");
}

static void shutdown_ends_with_the_last_process(void **state)
{
    AUTO_CALL *call =
        begin("{'op':'exec'}", "trap 'echo bye; read x; exit' TERM; echo up; while :; do read x; done");
    TURN_UNTIL(*output_of(call));
    AUTO_CALL *shutdown = begin("{'op':'shutdown', 'grace_ms':600000}", NULL);
    TURN_UNTIL(streq(output_of(call), "up\nbye\n"));
    expect_error("{'op':'exec'}", "", ERR_UNAVAILABLE, "stopping");
    stream_write_text(call->lanes[LANE_MAIN], "\n");
    assert_result(finish(shutdown), "{}");
}

int main(int argc, char **argv)
{
    if (argc > 1)
        be_guest();
    const struct CMUnitTest tests[] = {
        GUEST_TEST(keeps_streams_and_status_apart),
        GUEST_TEST(starts_from_a_clean_state),
        GUEST_TEST(layers_the_environment),
        GUEST_TEST(explains_what_cannot_run),
        GUEST_TEST(leaves_background_jobs_alive),
        GUEST_TEST(timeout_ends_the_whole_tree),
        GUEST_TEST(cancel_ends_the_whole_tree),
        GUEST_TEST(survives_harm_to_the_subreaper),
        GUEST_TEST(carries_bulk_data_both_ways),
        GUEST_TEST(a_slow_reader_gets_everything),
        GUEST_TEST(a_reader_that_leaves_causes_sigpipe),
        GUEST_TEST(outlives_a_lost_stream),
        GUEST_TEST(drives_a_terminal),
        GUEST_TEST(forwards_a_signal_sent_at_once),
        GUEST_TEST(finds_programs),
        GUEST_TEST(dials_both_loopbacks_and_paths),
        GUEST_TEST(connections_wait_for_a_keeper),
        GUEST_TEST(a_flood_of_connections_waits_its_turn),
        GUEST_TEST(blames_memory_only_when_the_kernel_does),
        GUEST_TEST(shutdown_ends_with_the_last_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
