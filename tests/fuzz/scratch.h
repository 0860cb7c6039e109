/* A target's temporary folder, and a yard in it: the one place that the code under test may change. */
#pragma once

#include "fuzz.h"

#include "lib/base/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

/* The yard lies deeper than an input may climb, so that even a parser that lets it out stays in the folder.
 */
#define YARD_PARENT "1/2/3/4/5/6"
enum {
    CLIMBS_MAX = 6
};

static struct {
    char *top, *yard;
    int top_fd, first_free_fd;
    struct buf surroundings, seen;
} scratch;

static inline void scratch_remove(void)
{
    remove_tree(AT_FDCWD, scratch.top, &(struct error){0});
}

/* Making and deleting the yard changes its parent's times, so there only the entries count. */
static inline int note_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    if (strcmp(path, scratch.yard) == 0)
        return FTW_SKIP_SUBTREE;
    buf_printf(&scratch.seen, "%s %o %u", path, info->st_mode, info->st_uid);
    if (type != FTW_D || place->level != CLIMBS_MAX)
        buf_append(&scratch.seen, &info->st_ctim, sizeof(info->st_ctim));
    return FTW_CONTINUE;
}

static inline struct buf look_around(void)
{
    REQUIRE(nftw(scratch.top, note_entry, 16, FTW_PHYS | FTW_ACTIONRETVAL) == 0);
    struct buf seen = scratch.seen;
    scratch.seen = (struct buf){0};
    return seen;
}

static inline int first_free_fd(void)
{
    AUTO_FD int fd = dup(scratch.top_fd);
    return fd;
}

static inline void scratch_create(void)
{
    struct error err;
    scratch.top = xasprintf("%s/hutch-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    REQUIRE(mkdtemp(scratch.top));
    atexit(scratch_remove);
    scratch.yard = xasprintf("%s/" YARD_PARENT "/yard", scratch.top);
    scratch.top_fd = open(scratch.top, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    REQUIRE(make_folders(scratch.top_fd, YARD_PARENT, 0700, &err) == 0);
    REQUIRE(file_replace(scratch.top_fd, "bait", "bait", 4, false, &err) == 0);
    REQUIRE(file_replace(scratch.top_fd, YARD_PARENT "/bait", "bait", 4, false, &err) == 0);
    scratch.surroundings = look_around();
    AUTO_FREE char *state = xasprintf("%s/state", scratch.yard);
    setenv("HUTCH_HOME", state, true);
}

/* Makes the yard, empty, and returns its path. */
static inline const char *yard_open(void)
{
    if (!scratch.top)
        scratch_create();
    REQUIRE(mkdir(scratch.yard, 0700) == 0);
    scratch.first_free_fd = first_free_fd();
    return scratch.yard;
}

/* Deletes it. Nothing else may have changed, and no descriptor may be left open. */
static inline void yard_close(void)
{
    struct error err;
    REQUIRE(remove_tree(AT_FDCWD, scratch.yard, &err) == 0);
    AUTO_BUF struct buf now = look_around();
    REQUIRE(same_bytes(bytes_of(&now), bytes_of(&scratch.surroundings)));
    REQUIRE(first_free_fd() <= scratch.first_free_fd);
}

static inline bool climbs_too_far(struct bytes input)
{
    int climbs = 0;
    for (size_t i = 1; i < input.length; i++)
        climbs += input.data[i - 1] == '.' && input.data[i] == '.';
    return climbs > CLIMBS_MAX;
}

/* A path from an input, to be freed. An absolute one starts at the temporary folder. */
static inline char *path_of(struct bytes bytes)
{
    AUTO_FREE char *path = text_of(bytes);
    return xasprintf("%s%s", *path == '/' ? scratch.top : "", path);
}
