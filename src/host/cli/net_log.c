/* hutch net log: the files of ended connections, then those that the keeper still has open. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/sandbox/client.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/network/log_entry.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ANSWER_MS = 2000
};

struct reader {
    const char *sandbox;
    int dir_fd, fd;
    struct buf unfinished;
};

static void print_entry(const json_t *json)
{
    RECORD_FROM(net_log_entry, entry, json);
    bool denied = streq(entry.verdict, "denied");
    output_text("%.19sZ ", entry.time);
    if (entry.lost) {
        output_text("gap     %lld connections could not be logged: %s\n", (long long)entry.lost,
                    entry.error ?: "");
        return;
    }
    output_colour(denied ? COLOUR_RED : COLOUR_GREEN);
    output_text("%-7s ", entry.verdict);
    output_colour(COLOUR_NONE);
    output_text(strchr(entry.host ?: "", ':') ? "[%s]:%d" : "%s:%d", entry.host ?: "", (int)entry.port);
    output_text("  %s  (%s)", entry.via ?: "", entry.rule ?: "");
    if (!denied)
        output_text("  %lld bytes sent, %lld received%s", (long long)MAX(entry.sent, 0),
                    (long long)MAX(entry.received, 0), entry.open ? ", still open" : "");
    if (entry.command || entry.error)
        output_text("  %s%s", entry.command ? "to allow it: " : "", entry.command ?: entry.error);
    output_text("\n");
}

/* People paste an entry's command into a shell, and the keeper wrote it. Steals `json`, and returns it. */
static json_t *drop_foreign_command(const char *sandbox, json_t *json)
{
    RECORD_FROM(net_log_entry, entry, json);
    AUTO_FREE char *allow = xasprintf("hutch net allow %s ", sandbox),
                   *rm = xasprintf("hutch net rm %s ", sandbox);
    const char *rule =
        entry.command ? after_prefix(entry.command, allow) ?: after_prefix(entry.command, rm) : NULL;
    if (!rule || rule[strspn(rule, "abcdefghijklmnopqrstuvwxyz0123456789-_.:/*[]'")])
        json_object_del(json, "command");
    return json;
}

/* The keeper could have put a link or a FIFO there. */
static int open_log(int dir_fd, const char *name)
{
    return openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/* Adds the whole lines that the file has gained. */
static int read_entries(struct reader *reader, json_t *entries, struct error *err)
{
    if (reader->fd >= 0 &&
        read_all(reader->fd, NET_LOG_FILE, (size_t)NET_LOG_FILE_MAX * 2, &reader->unfinished, err) < 0)
        return -1;
    for (const char *end; (end = memchr(buf_text(&reader->unfinished), '\n', reader->unfinished.length));) {
        size_t length = (size_t)(end - reader->unfinished.data) + 1;
        json_array_append_new(
            entries,
            drop_foreign_command(reader->sandbox, json_loadb(reader->unfinished.data, length, 0, NULL)));
        buf_consume(&reader->unfinished, length);
    }
    return 0;
}

/* Finishes the file that is open, and goes on to the current one if that is another. */
static int catch_up(struct reader *reader, json_t *entries, struct error *err)
{
    AUTO_FD int current = open_log(reader->dir_fd, NET_LOG_FILE);
    struct stat before, now;
    if (read_entries(reader, entries, err) < 0)
        return -1;
    if (fstat(current, &now) < 0 || (fstat(reader->fd, &before) == 0 && before.st_ino == now.st_ino))
        return 0;
    close_fd(&reader->fd);
    buf_clear(&reader->unfinished);
    reader->fd = take_fd(&current);
    return read_entries(reader, entries, err);
}

static json_t *ask_for_open(const struct site *site, json_t *arguments)
{
    AUTO_CLIENT struct mux *keeper = client_connect_site(site, IGNORE_ERROR);
    json_t *result = NULL;
    if (keeper &&
        client_call(keeper, client_request("net_log", arguments), ANSWER_MS, &result, IGNORE_ERROR) < 0 &&
        keeper_is_alive(site))
        fputs("hutch: the sandbox's keeper does not answer, so open connections are not listed\n", stderr);
    return result;
}

/* One that ended between the keeper's answer and our reading is in both, with the same time. */
static void add_open(json_t *entries, json_t *open)
{
    AUTO_JSON json_t *times = json_object();
    for (size_t i = 0; i < json_array_size(entries) && json_array_size(open); i++) {
        RECORD_FROM(net_log_entry, entry, json_array_get(entries, i));
        json_object_set_new(times, entry.time, json_true());
    }
    for (size_t i = 0; i < json_array_size(open); i++) {
        RECORD_FROM(net_log_entry, entry, json_array_get(open, i));
        entry.open = true;
        entry.command = NULL;
        if (!json_object_get(times, entry.time))
            json_array_append_new(entries, record_write(&net_log_entry_record, &entry));
    }
}

static void print_entries(json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        if (output_is_json())
            output_json(json_array_get(entries, i));
        else
            print_entry(json_array_get(entries, i));
    }
    json_array_clear(entries);
}

/* Until the sandbox is removed. */
static int follow(struct reader *reader, json_t *entries, struct error *err)
{
    AUTO_FD int changes = inotify_init1(IN_CLOEXEC);
    AUTO_FREE char *folder = xasprintf("/proc/self/fd/%d", reader->dir_fd);
    if (changes < 0 || inotify_add_watch(changes, folder, IN_MODIFY | IN_DELETE) < 0)
        return fail_errno(err, "cannot watch the log");
    for (char events[4096];;) {
        if (catch_up(reader, entries, err) < 0)
            return -1;
        print_entries(entries);
        if (fflush(stdout) != 0 || faccessat(reader->dir_fd, CONFIG_FILE, F_OK, 0) < 0 ||
            read(changes, events, sizeof(events)) < 0)
            return 0;
    }
}

int cli_net_log(json_t *arguments, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    RECORD_FROM(args_net_log, args, arguments);
    if (site_read(&site, args.name, err) < 0)
        return -1;
    AUTO_JSON json_t *answer = ask_for_open(&site, arguments);
    AUTO_JSON json_t *entries = json_array();
    struct reader reader = {args.name, site.dir_fd, open_log(site.dir_fd, NET_LOG_OLDER_FILE)};
    int result = catch_up(&reader, entries, err);
    add_open(entries, json_object_get(answer, "open"));
    if (result == 0 && args.follow)
        result = follow(&reader, entries, err);
    else if (result == 0 && output_is_json())
        output_json(entries);
    else if (result == 0)
        print_entries(entries);
    close_fd(&reader.fd);
    buf_clear(&reader.unfinished);
    return result < 0 ? -1 : 0;
}
