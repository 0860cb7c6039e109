/* hutch net log: the files of ended connections, then those that the keeper still has open. */
#include "confined/proxy/journal.h"
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/sandbox/client.h"
#include "host/sandbox/config.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ANSWER_MS = 2000
};

struct reader {
    int dir_fd, fd;
    struct buf unfinished;
};

static void print_entry(const json_t *entry)
{
    const char *host = json_get_string(entry, "host", ""), *command = json_get_string(entry, "command", NULL);
    const char *error = json_get_string(entry, "error", NULL);
    bool denied = streq(json_get_string(entry, "verdict", ""), "denied");
    output_text("%.19sZ ", json_get_string(entry, "time", ""));
    if (json_object_get(entry, "lost")) {
        output_text("gap     %lld connections could not be logged: %s\n",
                    (long long)json_get_integer(entry, "lost", 0), error ?: "");
        return;
    }
    output_colour(denied ? COLOUR_RED : COLOUR_GREEN);
    output_text("%-7s ", json_get_string(entry, "verdict", ""));
    output_colour(COLOUR_NONE);
    output_text(strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, (int)json_get_integer(entry, "port", 0));
    output_text("  %s  (%s)", json_get_string(entry, "via", ""), json_get_string(entry, "rule", ""));
    if (!denied)
        output_text("  %lld bytes sent, %lld received%s", (long long)json_get_integer(entry, "sent", 0),
                    (long long)json_get_integer(entry, "received", 0),
                    json_get_bool(entry, "open") ? ", still open" : "");
    if (command || error)
        output_text("  %s%s", command ? "to allow it: " : "", command ?: error);
    output_text("\n");
}

/* Adds the whole lines that the file has gained. */
static int read_entries(struct reader *reader, json_t *entries, struct error *err)
{
    if (reader->fd >= 0 &&
        read_all(reader->fd, JOURNAL_FILE, (size_t)JOURNAL_FILE_MAX * 2, &reader->unfinished, err) < 0)
        return -1;
    for (const char *end; (end = memchr(buf_text(&reader->unfinished), '\n', reader->unfinished.length));) {
        size_t length = (size_t)(end - reader->unfinished.data) + 1;
        json_array_append_new(entries, json_loadb(reader->unfinished.data, length, 0, NULL));
        buf_consume(&reader->unfinished, length);
    }
    return 0;
}

/* Finishes the file that is open, and goes on to the current one if that is another. */
static int catch_up(struct reader *reader, json_t *entries, struct error *err)
{
    AUTO_FD int current = openat(reader->dir_fd, JOURNAL_FILE, O_RDONLY | O_CLOEXEC);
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
    struct error ignored;
    AUTO_CLIENT struct mux *keeper = client_connect_site(site, &ignored);
    json_t *result = NULL;
    if (keeper &&
        client_call(keeper, client_request("net_log", arguments), ANSWER_MS, &result, &ignored) < 0 &&
        keeper_is_alive(site))
        fputs("hutch: the sandbox's keeper does not answer, so open connections are not listed\n", stderr);
    return result;
}

/* One that ended between the keeper's answer and our reading is in both, with the same time. */
static void add_open(json_t *entries, json_t *open)
{
    AUTO_JSON json_t *times = json_object();
    size_t index;
    json_t *entry;
    json_array_foreach(entries, index, entry)
        json_object_set_new(times, json_get_string(entry, "time", ""), json_true());
    json_array_foreach(open, index, entry) {
        json_object_set_new(entry, "open", json_true());
        if (!json_object_get(times, json_get_string(entry, "time", "")))
            json_array_append(entries, entry);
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

int cli_net_log(json_t *arguments)
{
    struct error err;
    AUTO_SITE struct site site = SITE_INIT;
    if (site_read(&site, json_get_string(arguments, "name", ""), &err) < 0)
        return output_failure(&err);
    AUTO_JSON json_t *answer = ask_for_open(&site, arguments);
    AUTO_JSON json_t *entries = json_array();
    struct reader reader = {site.dir_fd, openat(site.dir_fd, JOURNAL_OLDER_FILE, O_RDONLY | O_CLOEXEC)};
    int result = catch_up(&reader, entries, &err);
    add_open(entries, json_object_get(answer, "open"));
    if (result == 0 && json_get_bool(arguments, "follow"))
        result = follow(&reader, entries, &err);
    else if (result == 0 && output_is_json())
        output_json(entries);
    else if (result == 0)
        print_entries(entries);
    close_fd(&reader.fd);
    buf_clear(&reader.unfinished);
    return result < 0 ? output_failure(&err) : 0;
}
