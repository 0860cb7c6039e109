/* JSON objects with descriptors attached, over a SEQPACKET socket. */
#pragma once

#include "lib/base/json.h"

enum {
    PACKET_FDS = 2
};

struct packet {
    json_t *body;
    int fds[PACKET_FDS]; /* those in use come first, and the rest are -1 */
};

#define PACKET_EMPTY      \
    {                     \
        .fds = { -1, -1 } \
    }
#define AUTO_PACKET __attribute__((cleanup(packet_clear)))

int packet_send(int socket_fd, const struct packet *packet, struct error *err);
/* Fills an empty packet. One whose body has an `error` counts as that failure. */
int packet_receive(int socket_fd, int timeout_ms, struct packet *packet, struct error *err);
/* Answers with `failure` if it is set, and else with an empty body and `fd`, which may be -1. */
void packet_answer(int socket_fd, int fd, const struct error *failure);
void packet_clear(struct packet *packet);
