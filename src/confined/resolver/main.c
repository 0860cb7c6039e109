#include "confined/resolver/answer.h"

#include "model/network/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    SOCKET_FD = 3
};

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

/* A copy of the parent's descriptors would keep its connections open and its locks held. */
static bool detach(int fd, pid_t parent)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent || dup2(fd, SOCKET_FD) < 0)
        return false;
    prctl(PR_SET_NAME, "hutch-resolver");
    closefrom(SOCKET_FD + 1);
    for (int standard = 0; standard < SOCKET_FD; standard++) {
        close(standard);
        if (open("/dev/null", O_RDWR) != standard)
            return false;
    }
    return true;
}

void resolver_worker_run(int fd, pid_t parent)
{
    if (!detach(fd, parent))
        _exit(1);
    for (;;) {
        char name[HOST_NAME_LENGTH_MAX + 1] = "";
        if (recv(SOCKET_FD, name, sizeof(name) - 1, 0) <= 0)
            _exit(0);
        struct resolver_answer answer = {0};
        look_up(name, &answer);
        if (send(SOCKET_FD, &answer, sizeof(answer), MSG_NOSIGNAL) < 0)
            _exit(1);
    }
}
