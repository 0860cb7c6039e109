#include "lib/filetree/wire.h"

#include "lib/filetree/tree.h"

#include <endian.h>
#include <sys/stat.h>

_Static_assert(sizeof(struct tree_record) == 24, "a record has no padding");

struct tree_record tree_record_swap(struct tree_record record)
{
    record.mode = htole16(record.mode);
    record.mtime_nanoseconds = htole32(record.mtime_nanoseconds);
    record.mtime_seconds = (int64_t)htole64((uint64_t)record.mtime_seconds);
    record.size = htole64(record.size);
    return record;
}

void tree_count_skipped(struct tree_tally *tally, const char *path, unsigned mode)
{
    static const struct {
        unsigned type;
        const char *what;
    } types[] = {
        {S_IFSOCK, "a socket"}, {S_IFIFO, "a named pipe"}, {S_IFCHR, "a device"}, {S_IFBLK, "a device"}};
    const char *what = "removed during the copy";
    FOR_EACH(known, types)
        if (known->type == (mode & S_IFMT))
            what = known->what;
    tally->skipped++;
    if (tally->on_skip)
        tally->on_skip(tally->context, path, what);
}
