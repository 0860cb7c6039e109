#include "confined/proxy/journal.h"

#include "confined/link/monitor.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    RETRY_MS = 1000,
    HELD_MAX = NET_LOG_FILE_MAX / 2
};

/* Returns 0 or an errno. */
static int write_lines(struct journal *journal, const char *lines, size_t length)
{
    if (write_all(journal->fd, lines, length) == 0) {
        journal->size += (off_t)length;
        return 0;
    }
    int errnum = errno;
    /* Half a line would spoil the next one too. */
    if (ftruncate(journal->fd, journal->size) < 0)
        journal->size = -1;
    return errnum;
}

static void widen_gap(struct journal *journal, const char *time, int errnum);

static void on_opened(void *context, json_t *result, const struct error *err)
{
    struct journal *journal = context;
    AUTO_BUF struct buf held = journal->held;
    int fd = err ? -1 : monitor_take_fd(result, IGNORE_ERROR);
    journal->held = (struct buf){0};
    journal->opening = NULL;
    if (fd >= 0) {
        close(journal->fd);
        journal->fd = fd;
        journal->size = lseek(fd, 0, SEEK_END);
    }
    int errnum = fd < 0 ? EIO : write_lines(journal, held.data, held.length);
    if (!errnum || held.length == 0)
        return;
    AUTO_JSON json_t *first = json_loads(buf_text(&held), JSON_DISABLE_EOF_CHECK, NULL);
    RECORD_FROM(net_log_entry, entry, first);
    for (const char *line = buf_text(&held); (line = strchr(line, '\n')); line++)
        widen_gap(journal, entry.time, errnum);
}

/* Returns 0 or an errno. */
static int write_entry(struct journal *journal, const struct net_log_entry *entry)
{
    AUTO_JSON json_t *json = record_write(&net_log_entry_record, entry);
    AUTO_FREE char *text = json_dumps(json, JSON_COMPACT);
    AUTO_FREE char *line = xasprintf("%s\n", text);
    size_t length = strlen(line);
    if (journal->size < 0)
        journal->size = lseek(journal->fd, 0, SEEK_END);
    bool is_full = journal->size + (off_t)length > NET_LOG_FILE_MAX;
    int errnum = journal->opening || is_full ? 0 : write_lines(journal, line, length);
    if (!journal->opening && (is_full || errnum == EBADF))
        journal->opening =
            monitor_call("journal", RECORD_JSON(monitor_journal, .rotate = is_full), on_opened, journal);
    if (!journal->opening || errnum)
        return errnum;
    /* A gap that is held could be lost in its turn, and its count with it. */
    if (journal->held.length > HELD_MAX || entry == &journal->gap)
        return ENOBUFS;
    buf_append(&journal->held, line, length);
    return 0;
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

static void widen_gap(struct journal *journal, const char *time, int errnum)
{
    struct net_log_entry *gap = &journal->gap;
    if (!gap->lost) {
        log_line("cannot write %s: %s", NET_LOG_FILE, strerror(errnum));
        *gap =
            (struct net_log_entry){.verdict = "gap", .error = strerror(errnum), .sent = -1, .received = -1};
        gap->time = record_copy_text(gap, time);
        journal->retry = timer_after(RETRY_MS, on_retry, journal);
    }
    gap->lost++;
}

void journal_append(struct journal *journal, const struct net_log_entry *entry)
{
    journal_mark_gap(journal);
    int errnum = journal->gap.lost ? 0 : write_entry(journal, entry);
    if (errnum || journal->gap.lost)
        widen_gap(journal, entry->time, errnum);
}
