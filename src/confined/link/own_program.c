#include "confined/link/own_program.h"

#include "lib/base/file.h"
#include "model/protocol/inside.h"

#include <fcntl.h>

enum {
    PROGRAM_MAX = 64 << 20,
    SEND_MS = 60000,
};

struct channel *own_program_send(const struct guest_link *guest, const char *name, channel_done_fn *done,
                                 void *context, struct error *err)
{
    AUTO_FREE char *path = machine_program(guest->machine, name, err);
    AUTO_BUF struct buf program = {0};
    if (!path || file_read(AT_FDCWD, path, PROGRAM_MAX, &program, err) < 0)
        return NULL;
    json_t *request = json_pack("{ss ss+ ss sI}", "op", "file_write", "path", SERVICE_RUNTIME "/", name,
                                "user", SERVICE_USER, "size", (json_int_t)program.length);
    struct channel *channel = mux_call(guest->mux, request, SEND_MS, done, context);
    struct stream *lane = channel_lane(channel, LANE_MAIN);
    stream_write(lane, program.data, program.length);
    stream_close(lane);
    return channel;
}

json_t *own_program_request(const char *name, const char *argument)
{
    return json_pack("{ss s[ssss+s*] ss ss}", "op", "exec", "argv", "/bin/sh", "-c",
                     "/bin/chmod 700 \"$0\" && exec \"$0\" \"$@\"", SERVICE_RUNTIME "/", name, argument,
                     "cwd", "/", "user", SERVICE_USER);
}
