/* Passing a descriptor, with a number that says what it is, over a SEQPACKET socket. Neither call blocks. */
#pragma once

#include <stdint.h>

/* Both return -1 with errno set on a failure. The sender keeps its `fd`. */
int descriptor_send(int socket_fd, int fd, int64_t number);
int descriptor_receive(int socket_fd, int64_t *number);
