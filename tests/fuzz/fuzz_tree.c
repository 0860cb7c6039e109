/*
 * Unpacks a stream of records twice over, the second time onto what the first left. Nothing outside the
 * destination changes, nothing is setuid, how the stream is cut up makes no difference, and what was
 * unpacked survives being packed and unpacked again.
 *
 * An input that begins with a letter is a script with a line for each record. Any other is the stream itself.
 */
#include "scratch.h"
#include "script.h"

#include "lib/filetree/tree.h"
#include "lib/filetree/wire.h"

static struct buf stream, description;

/* MODE NAME TEXT. The text is a link's target or a piece of data, and else the size to state. */
static void add(enum record_kind kind, const char *rest)
{
    AUTO_BUF struct buf unescaped = {0};
    append_unescaped(&unescaped, bytes_of_text(rest));
    struct bytes line = bytes_of(&unescaped);
    AUTO_FREE char *mode = text_of(take_until(&line, " "));
    struct bytes name = take_until(&line, " ");
    AUTO_FREE char *text = path_of(line);
    if ((name.length > 0 && *name.data == '/') || name.length > UINT8_MAX)
        return;
    bool has_text = kind == RECORD_LINK || kind == RECORD_DATA;
    struct tree_record record =
        tree_record_swap((struct tree_record){kind, (uint8_t)name.length, (uint16_t)strtoul(mode, NULL, 8),
                                              .size = has_text ? strlen(text) : strtoull(text, NULL, 10)});
    buf_append(&stream, &record, sizeof(record));
    buf_append(&stream, name.data, name.length);
    buf_append_text(&stream, has_text ? text : "");
}

static void read_script(struct bytes script)
{
    static const char *const kinds[] = {
        [RECORD_FOLDER] = "folder", [RECORD_FILE] = "file", [RECORD_DATA] = "data",
        [RECORD_LEAVE] = "leave",   [RECORD_LINK] = "link", [RECORD_SKIPPED] = "skipped",
        [RECORD_END] = "end"};
    while (script.length > 0) {
        struct bytes line = take_until(&script, "\n"), verb = take_until(&line, " ");
        AUTO_FREE char *rest = text_of(line);
        for (enum record_kind kind = RECORD_FOLDER; kind <= RECORD_END; kind++)
            if (same_bytes(verb, bytes_of_text(kinds[kind])))
                add(kind, rest);
    }
}

static bool unpack(const char *destination, struct bytes input, enum feeding feeding,
                   struct tree_tally *tally)
{
    struct error err;
    struct unpacker *unpacker = unpacker_create(destination, "top", tally);
    int result = 0;
    while (input.length > 0 && result == 0) {
        struct bytes piece = take_piece(&input, feeding);
        AUTO_FREE char *copy = exact_copy(piece);
        result = unpacker_write(unpacker, copy, piece.length, &err);
    }
    bool whole = result == 0 && unpacker_finished(unpacker);
    EXPECT("one-file", whole && tally->files == 1 && tally->bytes == 3);
    EXPECT("folders-and-files", whole && tally->files > 1);
    EXPECT("raw-records", whole);
    unpacker_destroy(unpacker);
    return whole;
}

static bool pack(const char *source, struct buf *out)
{
    struct error err;
    struct tree_tally tally = {0};
    struct packer *packer = NULL;
    ssize_t got = packer_create(source, &tally, &packer, &err);
    while (packer &&
           (got = packer_read(packer, buf_reserve(out, TREE_BUFFER_MIN), TREE_BUFFER_MIN, &err)) > 0)
        buf_commit(out, (size_t)got);
    packer_destroy(packer);
    return got == 0;
}

static uint64_t fingerprint;
static size_t root_length;

/* A sum, as folders may be listed in any order. */
static int add_to_fingerprint(const char *path, const struct stat *info, int type, struct FTW *place)
{
    if (type == FTW_NS) /* in a folder that only root could enter */
        return 0;
    REQUIRE(!(info->st_mode & (S_ISUID | S_ISGID)));
    buf_truncate(&description, 0);
    buf_printf(&description, "%s %o %lld", path + root_length, info->st_mode,
               S_ISDIR(info->st_mode) ? 0 : (long long)info->st_size);
    uint64_t hash = 0;
    for (size_t i = 0; i < description.length; i++)
        hash = (hash ^ (uint8_t)description.data[i]) * 0x100000001b3;
    fingerprint += hash;
    return 0;
}

static uint64_t fingerprint_of(const char *root)
{
    fingerprint = 0;
    root_length = strlen(root);
    nftw(root, add_to_fingerprint, 16, FTW_PHYS);
    return fingerprint;
}

/* Each destination is the yard itself, so that the nearest way out leads to what is watched. */
static uint64_t unpack_twice(enum feeding feeding, struct tree_tally *tally, struct buf *repacked)
{
    const char *yard = yard_open();
    AUTO_FREE char *top = xasprintf("%s/top", yard);
    unpack(yard, bytes_of(&stream), feeding, tally);
    unpack(yard, bytes_of(&stream), feeding, tally);
    uint64_t print = fingerprint_of(top);
    if (repacked && !pack(top, repacked))
        buf_clear(repacked);
    yard_close();
    return print;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {(const char *)data, size};
    if (!scratch.top)
        scratch_create();
    if (size > 0 && islower(*data))
        read_script(input);
    else if (!memchr(data, '/', size))
        buf_append(&stream, data, size);

    if (!climbs_too_far(bytes_of(&stream))) {
        struct tree_tally whole = {0}, pieces = {0}, again = {0};
        AUTO_BUF struct buf repacked = {0};
        uint64_t print = unpack_twice(WHOLE, &whole, &repacked);
        REQUIRE(unpack_twice(IN_PIECES, &pieces, NULL) == print);
        REQUIRE(whole.files == pieces.files && whole.bytes == pieces.bytes &&
                whole.skipped == pieces.skipped);
        if (repacked.length > 0) {
            AUTO_FREE char *top = xasprintf("%s/top", yard_open());
            REQUIRE(unpack(top, bytes_of(&repacked), WHOLE, &again) && fingerprint_of(top) == print);
            yard_close();
        }
    }
    buf_clear(&stream);
    buf_clear(&description);
    return 0;
}
