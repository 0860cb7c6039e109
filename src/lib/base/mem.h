/* Allocation that cannot fail, and scope-bound ownership of memory and descriptors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FOR_EACH(item, array) \
    for (__typeof__(&(array)[0]) item = (array); item < (array) + COUNT(array); item++)
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* These abort when memory runs out, so cap any size that comes from outside first. */
void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF(1) __attribute__((returns_nonnull));
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* Closes *fd unless it is negative, and sets it to -1. Keeps errno. */
void close_fd(int *fd);
/* Frees a NULL-terminated vector and its strings. Accepts NULL. */
void strv_free(char **vector);

static inline void cleanup_memory(void *pointer)
{
    free(*(void **)pointer);
}

static inline void cleanup_strv(char ***vector)
{
    strv_free(*vector);
}

static inline void cleanup_fd_pair(int (*pair)[2])
{
    close_fd(&(*pair)[0]);
    close_fd(&(*pair)[1]);
}

#define AUTO_FREE __attribute__((cleanup(cleanup_memory)))
#define AUTO_STRV __attribute__((cleanup(cleanup_strv)))
#define AUTO_FD __attribute__((cleanup(close_fd)))
#define AUTO_FD_PAIR __attribute__((cleanup(cleanup_fd_pair)))

/* Move ownership out of a variable, leaving NULL or -1 behind. */
#define TAKE(pointer)                           \
    ({                                          \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL;                       \
        taken_;                                 \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
