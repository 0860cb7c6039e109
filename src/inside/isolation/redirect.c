/*
 * This does what these commands would:
 *
 *     nft add table ip hutch
 *     nft add chain ip hutch direct '{ type filter hook prerouting priority 0; }'
 *     nft add rule ip hutch direct ip daddr != 127.0.0.0/8 tproxy to 198.18.0.0:1
 *     ip route add local default dev lo src 127.0.0.1 table 1
 *     ip rule add ipproto tcp table 1
 *
 * Only TCP gets a route, so everything else still fails with ENETUNREACH. Unlike NAT, tproxy needs no
 * connection tracking, which would tax loopback traffic and has a table that a workload could fill.
 */
#include "inside/isolation/redirect.h"

#include "inside/isolation/netlink.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <linux/fib_rules.h>
#include <linux/ip.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>

#define TABLE "hutch"
#define CHAIN "direct"
/* Not on loopback, and at a port that no server wants, so that it is in nobody's way. */
#define LISTENER_ADDRESS 0xc6120000U

enum {
    LISTENER_PORT = 1,
    ROUTING_TABLE = 1,
    LOOPBACK_INDEX = 1, /* in every network namespace */
};

struct expression {
    size_t element, data;
};

static struct expression begin_expression(struct netlink_batch *batch, const char *name)
{
    size_t element = netlink_nest(batch, NFTA_LIST_ELEM);
    netlink_put_text(batch, NFTA_EXPR_NAME, name);
    return (struct expression){element, netlink_nest(batch, NFTA_EXPR_DATA)};
}

static void end_expression(struct netlink_batch *batch, struct expression expression)
{
    netlink_end_nest(batch, expression.data);
    netlink_end_nest(batch, expression.element);
}

static void put_value(struct netlink_batch *batch, uint16_t type, const void *value, size_t length)
{
    size_t nest = netlink_nest(batch, type);
    netlink_put(batch, NFTA_DATA_VALUE, value, length);
    netlink_end_nest(batch, nest);
}

static void load_register(struct netlink_batch *batch, uint32_t number, const void *value, size_t length)
{
    struct expression immediate = begin_expression(batch, "immediate");
    netlink_put_be32(batch, NFTA_IMMEDIATE_DREG, number);
    put_value(batch, NFTA_IMMEDIATE_DATA, value, length);
    end_expression(batch, immediate);
}

static void match_all_but_loopback(struct netlink_batch *batch)
{
    struct expression payload = begin_expression(batch, "payload");
    netlink_put_be32(batch, NFTA_PAYLOAD_DREG, NFT_REG_1);
    netlink_put_be32(batch, NFTA_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER);
    netlink_put_be32(batch, NFTA_PAYLOAD_OFFSET, offsetof(struct iphdr, daddr));
    netlink_put_be32(batch, NFTA_PAYLOAD_LEN, 1);
    end_expression(batch, payload);

    struct expression comparison = begin_expression(batch, "cmp");
    netlink_put_be32(batch, NFTA_CMP_SREG, NFT_REG_1);
    netlink_put_be32(batch, NFTA_CMP_OP, NFT_CMP_NEQ);
    put_value(batch, NFTA_CMP_DATA, &(uint8_t){IN_LOOPBACKNET}, 1);
    end_expression(batch, comparison);
}

static void hand_to(struct netlink_batch *batch, const struct sockaddr_in *listener)
{
    load_register(batch, NFT_REG_1, &listener->sin_addr, sizeof(listener->sin_addr));
    load_register(batch, NFT_REG_2, &listener->sin_port, sizeof(listener->sin_port));
    struct expression tproxy = begin_expression(batch, "tproxy");
    netlink_put_be32(batch, NFTA_TPROXY_FAMILY, NFPROTO_IPV4);
    netlink_put_be32(batch, NFTA_TPROXY_REG_ADDR, NFT_REG_1);
    netlink_put_be32(batch, NFTA_TPROXY_REG_PORT, NFT_REG_2);
    end_expression(batch, tproxy);
}

static void create(struct netlink_batch *batch, uint16_t type, uint16_t flags)
{
    netlink_message(batch, NFNL_SUBSYS_NFTABLES << 8 | type, NLM_F_CREATE | flags,
                    &(struct nfgenmsg){.nfgen_family = NFPROTO_IPV4}, sizeof(struct nfgenmsg));
}

static int add_firewall_rule(const struct sockaddr_in *listener)
{
    const struct nfgenmsg transaction = {.res_id = htons(NFNL_SUBSYS_NFTABLES)};
    struct netlink_batch batch = {0};
    netlink_message(&batch, NFNL_MSG_BATCH_BEGIN, 0, &transaction, sizeof(transaction));

    create(&batch, NFT_MSG_NEWTABLE, 0);
    netlink_put_text(&batch, NFTA_TABLE_NAME, TABLE);

    create(&batch, NFT_MSG_NEWCHAIN, 0);
    netlink_put_text(&batch, NFTA_CHAIN_TABLE, TABLE);
    netlink_put_text(&batch, NFTA_CHAIN_NAME, CHAIN);
    netlink_put_text(&batch, NFTA_CHAIN_TYPE, "filter");
    size_t hook = netlink_nest(&batch, NFTA_CHAIN_HOOK);
    netlink_put_be32(&batch, NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING);
    netlink_put_be32(&batch, NFTA_HOOK_PRIORITY, 0);
    netlink_end_nest(&batch, hook);

    create(&batch, NFT_MSG_NEWRULE, NLM_F_ACK);
    netlink_put_text(&batch, NFTA_RULE_TABLE, TABLE);
    netlink_put_text(&batch, NFTA_RULE_CHAIN, CHAIN);
    size_t expressions = netlink_nest(&batch, NFTA_RULE_EXPRESSIONS);
    match_all_but_loopback(&batch);
    hand_to(&batch, listener);
    netlink_end_nest(&batch, expressions);

    netlink_message(&batch, NFNL_MSG_BATCH_END, 0, &transaction, sizeof(transaction));
    return netlink_send(&batch, NETLINK_NETFILTER);
}

static void add_address(struct netlink_batch *batch, uint8_t family, uint8_t prefix, const void *address,
                        size_t length)
{
    const struct ifaddrmsg header = {family, prefix, IFA_F_NODAD, RT_SCOPE_HOST, LOOPBACK_INDEX};
    netlink_message(batch, RTM_NEWADDR, NLM_F_CREATE, &header, sizeof(header));
    netlink_put(batch, IFA_LOCAL, address, length);
}

/*
 * With AI_ADDRCONFIG, glibc looks up no IPv4 address while 127.0.0.1 is the only one configured. Given a
 * second, it would stop finding ::1, unless IPv6 has a second too. IPv6 may be off, so these may fail.
 */
static void look_connected(struct netlink_batch *batch)
{
    static const uint8_t ipv4[4] = {127, 0, 0, 2}, ipv6[16] = {0xfe, 0x80, [15] = 1};
    add_address(batch, AF_INET, 8, ipv4, sizeof(ipv4));
    add_address(batch, AF_INET6, 128, ipv6, sizeof(ipv6));
}

static int add_route(void)
{
    const struct rtmsg route = {.rtm_family = AF_INET,
                                .rtm_table = ROUTING_TABLE,
                                .rtm_protocol = RTPROT_STATIC,
                                .rtm_scope = RT_SCOPE_HOST,
                                .rtm_type = RTN_LOCAL};
    const struct fib_rule_hdr rule = {.family = AF_INET, .table = ROUTING_TABLE, .action = FR_ACT_TO_TBL};
    struct netlink_batch batch = {0};
    netlink_message(&batch, RTM_NEWROUTE, NLM_F_CREATE, &route, sizeof(route));
    netlink_put(&batch, RTA_OIF, &(uint32_t){LOOPBACK_INDEX}, sizeof(uint32_t));
    netlink_put_be32(&batch, RTA_PREFSRC, INADDR_LOOPBACK); /* so that replies are plain loopback traffic */
    netlink_message(&batch, RTM_NEWRULE, NLM_F_CREATE | NLM_F_ACK, &rule, sizeof(rule));
    netlink_put(&batch, FRA_IP_PROTO, &(uint8_t){IPPROTO_TCP}, 1);
    look_connected(&batch);
    return netlink_send(&batch, NETLINK_ROUTE);
}

int redirect_install(struct error *err)
{
    const struct sockaddr_in address = {AF_INET, htons(LISTENER_PORT), {htonl(LISTENER_ADDRESS)}};
    AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_IP, IP_TRANSPARENT, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return fail_errno(err, "cannot open a transparent socket");
    if (add_firewall_rule(&address) < 0)
        return fail_errno(err, "cannot add an nftables tproxy rule");
    /* Last, since a route without the rule would lead to the sandbox's own servers. */
    if (add_route() < 0)
        return fail_errno(err, "cannot add a routing rule");
    return take_fd(&fd);
}
