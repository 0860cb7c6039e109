#include "egress/journal.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int make_room(struct journal *journal, size_t length)
{
    for (;;) {
        if (journal->fd < 0) {
            journal->fd =
                openat(journal->dir_fd, JOURNAL_FILE, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
            if (journal->fd < 0)
                return -1;
            journal->size = (size_t)lseek(journal->fd, 0, SEEK_END);
        }
        if (journal->size == 0 || journal->size + length <= JOURNAL_FILE_MAX)
            return 0;
        close_fd(&journal->fd);
        if (renameat(journal->dir_fd, JOURNAL_FILE, journal->dir_fd, JOURNAL_OLDER_FILE) < 0)
            return -1;
    }
}

void journal_append(struct journal *journal, json_t *entry)
{
    AUTO_FREE char *text = json_dumps(entry, JSON_COMPACT);
    AUTO_FREE char *line = xasprintf("%s\n", text);
    json_decref(entry);
    size_t length = strlen(line);
    if (make_room(journal, length) == 0 && write_all(journal->fd, line, length) == 0) {
        journal->size += length;
        return;
    }
    log_line("cannot write %s: %s", JOURNAL_FILE, strerror(errno));
    /* Half a line would spoil the next one too. */
    if (journal->fd >= 0 && ftruncate(journal->fd, (off_t)journal->size) < 0)
        close_fd(&journal->fd);
}
