#include "inside/guest/net/bridge.h"

#include "lib/io/mux.h"
#include "lib/io/relay.h"
#include "model/protocol/launch.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ANSWER_MAX = 64 << 10,
    EXIT_NOT_RUN = 125
};

struct call {
    struct stream *input, *lanes[LANE_COUNT], *outputs[LANE_COUNT];
    bool answered, finished;
    int status;
};

static void on_change(void *context)
{
    struct call *call = context;
    stream_move(call->input, call->lanes[LANE_MAIN]);
    if (stream_ended(call->input))
        stream_end(call->lanes[LANE_MAIN]);
    bool drained = call->answered;
    for (int i = 0; i < LANE_COUNT; i++) {
        stream_move(call->lanes[i], call->outputs[i]);
        drained &= stream_ended(call->lanes[i]) && stream_queued(call->outputs[i]) == 0;
        call->finished |= stream_gone(call->outputs[i]);
    }
    call->finished |= drained;
}

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct call *call = context;
    if (err)
        fprintf(stderr, "hutch: %s\n", err->message);
    call->status = (int)json_get_integer(result, "exit_code", EXIT_NOT_RUN);
    call->answered = true;
    on_change(call);
}

int bridge_call(const char *name)
{
    const struct sockaddr_in address = {AF_INET, htons(INSIDE_BRIDGE_PORT), {htonl(INADDR_LOOPBACK)}};
    AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0) {
        perror("hutch: cannot reach the host, as only a sandbox of `hutch repo` can");
        return EXIT_NOT_RUN;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    loop_accept_any_file();
    struct mux *mux = mux_create(stream_from_fd(take_fd(&fd)), &(struct mux_setup){MUX_CALLER, ANSWER_MAX});
    struct channel *channel = channel_open(mux, json_pack("{s:o}", "op", json_text(name)));
    struct call call = {stream_from_shared_fds(STDIN_FILENO, -1), .status = EXIT_NOT_RUN};
    channel_watch(channel, NULL, on_answer, &call);
    stream_watch(call.input, on_change, &call);
    for (int i = 0; i < LANE_COUNT; i++) {
        call.lanes[i] = channel_lane(channel, i);
        call.outputs[i] = stream_from_shared_fds(-1, i == LANE_MAIN ? STDOUT_FILENO : STDERR_FILENO);
        stream_watch(call.lanes[i], on_change, &call);
        stream_watch(call.outputs[i], on_change, &call);
    }
    loop_until(&call.finished);
    return stream_error(call.lanes[LANE_MAIN]) ? EXIT_NOT_RUN : call.status;
}
