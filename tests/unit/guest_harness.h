/*
 * Plays the keeper to a real guest_serve(), which is PID 1 of namespaces of its own. The test program runs
 * itself again as the guest, since a forked child cannot use the loop.
 */
#pragma once

#include "turning.h"

#include "inside/guest/server.h"
#include "inside/isolation/isolation.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/io/mux.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Confinement has end-to-end tests. Here a program just loses its capabilities when it is executed. */
int isolation_confine(const struct confinement *confinement, struct error *err)
{
    return 0;
}

void isolation_adopt(void)
{
}

static void must(bool worked, const char *what)
{
    if (worked)
        return;
    perror(what);
    _exit(99);
}

static void write_setting(const char *path, const char *text)
{
    AUTO_FD int fd = open(path, O_WRONLY);
    must(fd >= 0 && write_all(fd, text, strlen(text)) == 0, path);
}

static void build_root(void)
{
    static const char *const shared[] = {"/usr", "/bin", "/lib", "/lib64", "/etc", "/dev"};
    must(mount("tmpfs", "/tmp", "tmpfs", 0, NULL) == 0 && chdir("/tmp") == 0, "tmpfs");
    FOR_EACH(path, shared)
        if (access(*path, F_OK) == 0)
            must(mkdir(*path + 1, 0755) == 0 && mount(*path, *path + 1, NULL, MS_BIND | MS_REC, NULL) == 0,
                 *path);
    must(mkdir("proc", 0755) == 0 && mount("proc", "proc", "proc", 0, NULL) == 0, "proc");
    must(mkdir("workspace", 0755) == 0 && mkdir("tmp", 0755) == 0 && chroot(".") == 0, "chroot");
    /* A test plays the OOM killer by writing to this. */
    must(mknod("tmp/vmstat", S_IFREG | 0644, 0) == 0 &&
             mount("tmp/vmstat", "proc/vmstat", NULL, MS_BIND, NULL) == 0,
         "vmstat");
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM, 0);
    must(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0, "lo");
}

/* The stream is stdin, and the socket for later keepers is stdout. */
static _Noreturn void be_guest(void)
{
    char uid_map[32], gid_map[32];
    snprintf(uid_map, sizeof(uid_map), "1000 %u 1", getuid());
    snprintf(gid_map, sizeof(gid_map), "1000 %u 1", getgid());
    must(unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET) == 0, "unshare");
    write_setting("/proc/self/setgroups", "deny");
    write_setting("/proc/self/uid_map", uid_map);
    write_setting("/proc/self/gid_map", gid_map);
    pid_t pid = fork();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (pid == 0) {
        build_root();
        guest_serve(&(struct guest_setup){STDIN_FILENO, STDOUT_FILENO, json_object()});
    }
    int status;
    close(STDIN_FILENO);
    _exit(waitpid(pid, &status, 0) != pid || status != 0);
}

static struct {
    pid_t pid;
    struct sockaddr_storage address;
    socklen_t address_length;
    struct mux *mux;
    bool closed;
    json_t *requests; /* from the guest, oldest first */
} guest;

static void close_if_ended(void *stream)
{
    if (stream_ended(stream))
        stream_close(stream);
}

/* A connection from inside is greeted with the tag of its listener, or else kept open. */
static void on_guest_request(void *context, struct channel *channel, json_t *request)
{
    json_array_append(guest.requests, request);
    struct stream *lane = channel_lane(channel, LANE_MAIN);
    if (json_object_get(request, "tag")) {
        stream_write_text(lane, json_get_string(request, "tag", ""));
        stream_close(lane);
    } else {
        stream_watch(lane, close_if_ended, lane);
    }
    channel_reply(channel, NULL);
}

static void on_guest_closed(void *context, const struct error *why)
{
    guest.closed = true;
}

static void attach(int fd)
{
    guest.mux = mux_create(stream_from_fd(fd),
                           &(struct mux_setup){MUX_CALLER, 1 << 20, on_guest_request, on_guest_closed});
}

static inline void reattach(void)
{
    mux_destroy(guest.mux);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&guest.address, guest.address_length), 0);
    attach(fd);
}

static int start_guest(void **state)
{
    int ends[2];
    AUTO_FD int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    guest.address_length = sizeof(guest.address);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
        bind(listener, &(struct sockaddr){AF_UNIX}, sizeof(sa_family_t)) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, (struct sockaddr *)&guest.address, &guest.address_length) < 0)
        return -1;
    guest.pid = fork();
    if (guest.pid == 0) {
        dup2(ends[1], STDIN_FILENO);
        dup2(listener, STDOUT_FILENO);
        execl("/proc/self/exe", "guest", "--guest", NULL);
        _exit(99);
    }
    close(ends[1]);
    guest.closed = false;
    guest.requests = json_array();
    attach(ends[0]);
    return 0;
}

/* The guest stays after it has answered a shutdown, and leaves at the next. */
static void shut_down(void *context, json_t *result, const struct error *failure)
{
    if (!failure)
        mux_call(guest.mux, json_pack("{s:s, s:i}", "op", "shutdown", "grace_ms", 0), 60000, shut_down, NULL);
}

/* Fails unless the guest is alive to the end, and so unless the sanitizers had nothing to say. */
static int stop_guest(void **state)
{
    shut_down(NULL, NULL, NULL);
    TURN_UNTIL(guest.closed);
    mux_destroy(TAKE(guest.mux));
    turn_for(1);
    json_decref(guest.requests);
    int status;
    return waitpid(guest.pid, &status, 0) == guest.pid && status == 0 ? 0 : -1;
}

#define GUEST_TEST(fn) cmocka_unit_test_setup_teardown(fn, start_guest, stop_guest)

struct call {
    struct channel *channel;
    struct stream *lanes[LANE_COUNT];
    struct buf output[LANE_COUNT];
    bool paused, answered;
    json_t *result;
    struct error err;
};

static void call_free(struct call **call)
{
    channel_cancel((*call)->channel);
    for (int i = 0; i < LANE_COUNT; i++) {
        stream_abort((*call)->lanes[i]);
        buf_clear(&(*call)->output[i]);
    }
    json_decref((*call)->result);
    free(*call);
}

#define AUTO_CALL __attribute__((cleanup(call_free))) struct call

static void on_call_output(void *context)
{
    struct call *call = context;
    for (int i = 0; i < LANE_COUNT && !call->paused; i++) {
        const char *data = NULL;
        size_t length = call->lanes[i] ? stream_peek(call->lanes[i], &data) : 0;
        buf_append(&call->output[i], data, length);
        stream_consume(call->lanes[i], length);
    }
}

static void on_call_done(void *context, json_t *result, const struct error *err)
{
    struct call *call = context;
    call->channel = NULL;
    call->answered = true;
    call->result = json_incref(result);
    if (err)
        call->err = *err;
}

/* JSON written with ' for ", so that it reads well in C. */
static json_t *parse(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *json = json_loads(copy, JSON_DECODE_ANY, NULL);
    assert_non_null(json);
    return json;
}

/* With a `script`, the request's argv runs it in sh. */
static struct call *begin(const char *request, const char *script)
{
    json_t *json = parse(request);
    if (script)
        json_object_set_new(json, "argv", json_pack("[s, s, s]", "sh", "-c", script));
    struct call *call = NEW(struct call);
    call->channel = channel_open(guest.mux, json);
    channel_watch(call->channel, NULL, on_call_done, call);
    for (int i = 0; i < LANE_COUNT; i++) {
        call->lanes[i] = channel_lane(call->channel, i);
        stream_watch(call->lanes[i], on_call_output, call);
    }
    return call;
}

static struct call *finish(struct call *call)
{
    call->paused = false;
    on_call_output(call);
    TURN_UNTIL(call->answered && (!call->lanes[LANE_MAIN] || stream_ended(call->lanes[LANE_MAIN])) &&
               stream_ended(call->lanes[LANE_STDERR]));
    return call;
}

static struct call *ask(const char *request, const char *script)
{
    struct call *call = begin(request, script);
    stream_end(call->lanes[LANE_MAIN]);
    return finish(call);
}

static const char *output_of(const struct call *call)
{
    return buf_text(&call->output[LANE_MAIN]);
}

static void assert_json(const json_t *actual, const char *expected)
{
    AUTO_JSON json_t *wanted = parse(expected);
    if (!json_equal(actual, wanted))
        fail_msg("got %s, not %s", json_dumps(actual, JSON_ENCODE_ANY) ?: "nothing", expected);
}

static void assert_result(const struct call *call, const char *expected)
{
    assert_string_equal(call->err.message, "");
    assert_json(call->result, expected);
}

static void expect(const char *request, const char *script, const char *result)
{
    AUTO_CALL *call = ask(request, script);
    assert_result(call, result);
}

static void expect_error(const char *request, const char *script, enum error_code code, const char *message)
{
    AUTO_CALL *call = ask(request, script);
    assert_null(call->result);
    if (!strstr(call->err.message, message))
        fail_msg("\"%s\" lacks \"%s\"", call->err.message, message);
    assert_int_equal(call->err.code, code);
}

static void expect_output(const char *script, const char *output)
{
    AUTO_CALL *call = ask("{'op':'exec'}", script);
    assert_string_equal(buf_text(&call->output[LANE_STDERR]), "");
    assert_string_equal(output_of(call), output);
}

/* Waits until a shell condition holds inside. */
static void wait_for(const char *condition)
{
    AUTO_FREE char *script = xasprintf("until %s; do sleep 0.01; done", condition);
    expect("{'op':'exec', 'timeout_ms':15000}", script, "{'exit_code':0}");
}

#define SLEEPERS "$(cat /proc/[0-9]*/comm 2>/dev/null | grep -cx tail)"
/* Runs for ever, as a process that SLEEPERS counts. */
#define SLEEPER "tail -f /dev/null"
