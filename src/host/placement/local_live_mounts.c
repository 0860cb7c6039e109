/*
 * Lending a folder to a running sandbox. The guest can no longer see the host, and the keeper may not
 * mount, so a short-lived helper clones the folder and the clone travels to the guest as a descriptor.
 */
#include "host/placement/local.h"

#include "inside/isolation/packet.h"
#include "model/protocol/launch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    ANSWER_TIMEOUT_MS = 5000
};

static int open_socket(const struct site *site, bool listening, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" LOCAL_LIVE_MOUNTS, site->dir_fd);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return fail_errno(err, "cannot create a socket");
    if (listening) {
        unlinkat(site->dir_fd, LOCAL_LIVE_MOUNTS, 0);
        if (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
            return fail_errno(err, "cannot listen on " LOCAL_LIVE_MOUNTS);
    } else if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
        return fail_errno(err, "cannot reach the guest");
    }
    return take_fd(&fd);
}

int local_live_mounts_listen(const struct site *site, struct error *err)
{
    return open_socket(site, true, err);
}

static int clone_source(const struct site *site, const struct live_mount *mount, struct error *err)
{
    if (mount->in_place) {
        int fd = open(mount->source, O_PATH | O_CLOEXEC);
        return fd < 0 ? fail_errno(err, "cannot open %s", mount->source) : fd;
    }
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(err, "cannot create a socket");
    AUTO_FD int ours = pair[0];
    const char *const argv[] = {"hutch-guest", "clone", mount->source, mount->writable ? "rw" : "ro", NULL};
    int spawned = local_spawn(site, argv, &pair[1], 1, err);
    close_fd(&pair[1]);
    AUTO_PACKET struct packet answer = PACKET_EMPTY;
    if (spawned < 0 || packet_receive(ours, ANSWER_TIMEOUT_MS, &answer, err) < 0)
        return -1;
    return take_fd(&answer.fds[0]);
}

int local_lend(const struct site *site, const struct live_mount *mount, struct error *err)
{
    AUTO_JSON json_t *body = RECORD_JSON(live_mount_request, .target = mount->target);
    AUTO_PACKET struct packet answer = PACKET_EMPTY;
    AUTO_FD int tree = clone_source(site, mount, err);
    AUTO_FD int guest = tree < 0 ? -1 : open_socket(site, false, err);
    if (guest < 0 || packet_send(guest, &(struct packet){body, {tree, mount->lock_fd}}, err) < 0 ||
        packet_receive(guest, ANSWER_TIMEOUT_MS, &answer, err) < 0)
        return error_prefix(err, "cannot show %s in the sandbox", mount->source);
    return 0;
}

int local_withdraw(const struct site *site, struct error *err)
{
    AUTO_JSON json_t *body = RECORD_JSON(live_mount_request, .withdraw = true);
    AUTO_PACKET struct packet answer = PACKET_EMPTY;
    AUTO_FD int guest = open_socket(site, false, err);
    if (guest < 0 || packet_send(guest, &(struct packet){body, {-1, -1}}, err) < 0)
        return -1;
    return packet_receive(guest, ANSWER_TIMEOUT_MS, &answer, err);
}
