#include "host/placement/transport.h"

#include "lib/base/file.h"

#include <sys/mman.h>
#include <unistd.h>

int transport_needs(const char *program, enum error_code code, const char *hint, struct error *err)
{
    AUTO_FREE char *path = process_locate(program);
    if (path)
        return 0;
    fail(err, code, "%s is not installed", program);
    return error_hint(err, "%s", hint);
}

int transport_run(char *const *argv, const json_t *input, int input_fd, int64_t timeout_ms, size_t limit,
                  struct buf *output, struct error *err)
{
    AUTO_FD int line = input ? memfd_create("request", MFD_CLOEXEC) : -1;
    if (input && (line < 0 || json_dumpfd(input, line, JSON_COMPACT) < 0 || write_all(line, "\n", 1) < 0 ||
                  lseek(line, 0, SEEK_SET) < 0))
        return fail_errno(err, "cannot pass the request on");
    AUTO_RESULT struct process_result result = {0};
    const struct process process = {(const char *const *)argv, .own_group = true,
                                    .input_fd = input ? line : input_fd};
    if (process_run(&process, timeout_ms, limit, &result, err) < 0 || process_check(*argv, &result, err) < 0)
        return -1;
    buf_append(output, result.output.data, result.output.length);
    return 0;
}
