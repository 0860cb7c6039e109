/*
 * Looks up names for a keeper, on the socket that is its stdin. Name services read files in /etc and ask
 * local daemons, neither of which a keeper may do, so the monitor starts this, and it is confined in its own
 * way.
 */
#include "confined/resolver/answer.h"
#include "lib/confine/confine.h"
#include "model/network/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <netdb.h>
#include <signal.h>
#include <unistd.h>

/* The families take turns, so that a dead one neither fills the list nor comes twice in a row. */
static void interleave(const struct addrinfo *results, struct address_list *list)
{
    const struct addrinfo *next[2] = {results, results};
    for (int turn = 0; (next[0] || next[1]) && list->count < ADDRESS_LIST_MAX; turn = !turn) {
        while (next[turn] && (next[turn]->ai_family != results->ai_family) != turn)
            next[turn] = next[turn]->ai_next;
        if (!next[turn])
            continue;
        list->count += address_from_socket(next[turn]->ai_addr, &list->items[list->count]);
        next[turn] = next[turn]->ai_next;
    }
}

static void look_up(const char *name, struct resolver_answer *answer)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_ADDRCONFIG};
    struct addrinfo *results;
    answer->status = getaddrinfo(name, NULL, &hints, &results);
    answer->errnum = errno;
    if (answer->status != 0)
        return;
    interleave(results, &answer->addresses);
    freeaddrinfo(results);
}

/* So that we end when the keeper hangs up, even amid a lookup. */
static void on_input(int number)
{
    int errnum = errno;
    if (recv(STDIN_FILENO, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) == 0)
        _exit(0);
    errno = errnum;
}

int main(void)
{
    /* It is often a link into /run, where the file is replaced whenever the network changes. */
    AUTO_FREE char *servers = realpath("/etc/resolv.conf", NULL);
    sigaction(SIGIO, &(struct sigaction){.sa_handler = on_input, .sa_flags = SA_RESTART}, NULL);
    fcntl(STDIN_FILENO, F_SETOWN, getpid());
    fcntl(STDIN_FILENO, F_SETFL, O_ASYNC);
    confine(FILTER_RESOLVER,
            (const char *const[]){"/etc", "/etc/hosts", "/etc/nsswitch.conf", "/usr", "/lib", "/lib64",
                                  "/nix/store", servers ? dirname(servers) : NULL, NULL});
    for (;;) {
        char name[HOST_NAME_LENGTH_MAX + 1] = "";
        struct resolver_answer answer = {0};
        if (recv(STDIN_FILENO, name, sizeof(name) - 1, 0) <= 0)
            return 0;
        look_up(name, &answer);
        if (send(STDIN_FILENO, &answer, sizeof(answer), MSG_NOSIGNAL) < 0)
            return 1;
    }
}
