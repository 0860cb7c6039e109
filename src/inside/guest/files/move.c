/* `file_move`: renames a file without replacing another. */
#include "inside/guest/files/file_requests.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>

int file_move_work(json_t *request, int stream_fd, json_t **result, struct error *err)
{
    AUTO_FREE char *from = json_to_bytes(json_object_get(request, "from"));
    AUTO_FREE char *to = json_to_bytes(json_object_get(request, "to"));
    if (!from || !to || *from != '/' || *to != '/')
        return fail(err, ERR_INVALID_ARGUMENT, "\"from\" and \"to\" must be absolute paths");
    AUTO_FREE char *parent = xstrdup(to);
    if (make_folders(AT_FDCWD, dirname(parent), 0755, err) < 0)
        return -1;
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) < 0)
        return fail_errno(err, "cannot move %s to %s", from, to);
    return 0;
}
