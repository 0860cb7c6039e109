#include "confined/proxy/journal.h"

#include "lib/base/file.h"
#include "lib/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    RETRY_MS = 1000
};

static int make_room(struct journal *journal, size_t length)
{
    for (;;) {
        if (journal->fd < 0) {
            journal->fd =
                openat(journal->dir_fd, NET_LOG_FILE, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
            if (journal->fd < 0)
                return -1;
            journal->size = (size_t)lseek(journal->fd, 0, SEEK_END);
        }
        if (journal->size == 0 || journal->size + length <= NET_LOG_FILE_MAX)
            return 0;
        close_fd(&journal->fd);
        if (renameat(journal->dir_fd, NET_LOG_FILE, journal->dir_fd, NET_LOG_OLDER_FILE) < 0)
            return -1;
    }
}

/* Returns 0 or an errno. */
static int write_entry(struct journal *journal, const struct net_log_entry *entry)
{
    AUTO_JSON json_t *json = record_write(&net_log_entry_record, entry);
    AUTO_FREE char *text = json_dumps(json, JSON_COMPACT);
    AUTO_FREE char *line = xasprintf("%s\n", text);
    size_t length = strlen(line);
    if (make_room(journal, length) == 0 && write_all(journal->fd, line, length) == 0) {
        journal->size += length;
        return 0;
    }
    int errnum = errno;
    /* Half a line would spoil the next one too. */
    if (journal->fd >= 0 && ftruncate(journal->fd, (off_t)journal->size) < 0)
        close_fd(&journal->fd);
    return errnum;
}

void journal_mark_gap(struct journal *journal)
{
    if (!journal->gap.lost || write_entry(journal, &journal->gap) != 0)
        return;
    log_line("%s can be written again", NET_LOG_FILE);
    record_clear(&journal->gap);
    journal->gap.lost = 0;
    timer_destroy(TAKE(journal->retry));
}

static void on_retry(void *context)
{
    struct journal *journal = context;
    timer_start(journal->retry, RETRY_MS);
    journal_mark_gap(journal);
}

void journal_append(struct journal *journal, const struct net_log_entry *entry)
{
    struct net_log_entry *gap = &journal->gap;
    journal_mark_gap(journal);
    int errnum = gap->lost ? 0 : write_entry(journal, entry);
    if (errnum) {
        log_line("cannot write %s: %s", NET_LOG_FILE, strerror(errnum));
        *gap =
            (struct net_log_entry){.verdict = "gap", .error = strerror(errnum), .sent = -1, .received = -1};
        gap->time = record_copy_text(gap, entry->time);
        journal->retry = timer_new(on_retry, journal);
        timer_start(journal->retry, RETRY_MS);
    }
    gap->lost += errnum || gap->lost;
}
