/* Writing requests to the kernel over netlink. Zero-initialise a batch, add messages, then send it. */
#pragma once

#include "lib/base/buf.h"

#include <stdint.h>

struct netlink_batch {
    struct buf bytes;
    size_t message_at; /* the offset of the last message, which attributes are added to */
};

/* Starts a message. `header` is the fixed part that its family defines. */
void netlink_message(struct netlink_batch *batch, uint16_t type, uint16_t flags, const void *header,
                     size_t length);
void netlink_put(struct netlink_batch *batch, uint16_t type, const void *data, size_t length);
void netlink_put_text(struct netlink_batch *batch, uint16_t type, const char *text);
/* In network byte order, as netfilter wants its numbers. */
void netlink_put_be32(struct netlink_batch *batch, uint16_t type, uint32_t value);
/* Attributes that are added between these two lie within the attribute `type`. */
size_t netlink_nest(struct netlink_batch *batch, uint16_t type);
void netlink_end_nest(struct netlink_batch *batch, size_t nest);

/*
 * Sends and empties the batch, in which one request must have NLM_F_ACK. If that or an earlier one fails,
 * returns -1 with errno set. Later ones may fail unnoticed.
 */
int netlink_send(struct netlink_batch *batch, int protocol);
