#include "inside/remote/attach.h"

#include "lib/base/file.h"
#include "lib/io/loop.h"
#include "lib/io/relay.h"
#include "model/protocol/remote.h"

#include <string.h>
#include <unistd.h>

struct joint {
    struct stream *keeper, *guest;
    bool done;
};

/* A container engine passes on the end of our output only when we exit, so no half stays open. */
static void carry(void *context)
{
    struct joint *joint = context;
    stream_move(joint->keeper, joint->guest);
    stream_move(joint->guest, joint->keeper);
    joint->done = stream_gone(joint->keeper) ||
                  (stream_ended(joint->keeper) && stream_queued(joint->guest) == 0) ||
                  (stream_ended(joint->guest) && stream_queued(joint->keeper) == 0);
}

int remote_end_attach(const struct placement *placement, const struct site *site)
{
    static struct joint joint;
    int guest = placement->connect(site, &(struct error){0});
    if (guest < 0 || write_all(STDOUT_FILENO, REMOTE_END_MARK, strlen(REMOTE_END_MARK)) < 0)
        return EXIT_FAILURE;
    joint.guest = stream_from_fd(guest);
    joint.keeper = stream_from_fds(STDIN_FILENO, STDOUT_FILENO);
    stream_watch(joint.keeper, carry, &joint);
    stream_watch(joint.guest, carry, &joint);
    loop_until(&joint.done);
    return EXIT_SUCCESS;
}
