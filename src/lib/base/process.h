/* Running another of the host's programs, from an argument vector. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/json.h"

#include <sys/types.h>

struct process {
    const char *const *argv; /* found on our PATH */
    const char *cwd;         /* NULL: ours */
    const json_t *env;       /* laid over ours, where null removes NAME, or all of PREFIX*. May be NULL */
    bool own_group;          /* it leads a process group, and so cannot read our terminal */
    int input_fd;            /* for process_run(): its stdin, or 0 for none */
};

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Where this process would find a program, to be freed; or NULL. Relative entries of PATH are not trusted. */
char *process_locate(const char *program);

/* It gets default signals, and only these descriptors as 0 to 2, with -1 for /dev/null. Returns its id. */
pid_t process_start(const struct process *process, const int fds[3], struct error *err);
/* Reaps it once it has ended. On a failure, such as ERR_TIMEOUT, it is left running. */
int process_wait(pid_t pid, const char *what, int timeout_ms, int *status, struct error *err);
/* Kills and reaps it. */
void process_kill(pid_t pid);

/* Zero-initialise it. */
struct process_result {
    int status; /* as from wait() */
    struct buf output, errors;
};

void process_result_clear(struct process_result *result);
#define AUTO_RESULT __attribute__((cleanup(process_result_clear)))

/* Blocks until it has ended, with any status. It is killed if it outlasts the time, or prints over `limit`.
 */
int process_run(const struct process *process, int64_t timeout_ms, size_t limit,
                struct process_result *result, struct error *err);
/* From now on, SIGTERM ends this process together with the program that process_run() is waiting for. */
void process_end_runs_on_term(void);
/* Fails, with the end of what the program said on stderr, unless the status is 0. */
int process_check(const char *what, const struct process_result *result, struct error *err);
