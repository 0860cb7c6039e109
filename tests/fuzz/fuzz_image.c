/*
 * What a registry sends, and what names one. A layer changes nothing outside its folder, an accepted
 * reference is safe in a URL and reads the same once written out, and a manifest names only real blobs.
 */
#include "scratch.h"
#include "script.h"

#include "host/image/blob.h"
#include "host/image/extract.h"
#include "host/image/manifest.h"
#include "host/image/reference.h"
#include "host/image/settings.h"
#include "host/image/transfer.h"

#include <sys/mman.h>
#include <zlib.h>

enum {
    LAYERS_MAX = 3
};

/* This process is in no user namespace, so every owner stays as it is. */
__typeof__(ids_to_disk) __wrap_ids_to_disk;
unsigned __wrap_ids_to_disk(const struct ids *ids, int64_t inside)
{
    return (unsigned)-1;
}

static struct buf tar; /* of the layer to come */
static int lower[LAYERS_MAX];
static size_t layer_count;
static bool has_yard;

static const char *yard(void)
{
    if (!has_yard)
        yard_open();
    has_yard = true;
    return scratch.yard;
}

static void reference(const char *rest)
{
    struct reference read, again;
    struct error err;
    if (reference_parse(rest, &read, &err) < 0)
        return;
    AUTO_FREE char *text = reference_format(&read);
    EXPECT("references", streq(read.host, "registry.test:5000") && streq(read.tag, "1.0") && *read.digest);
    EXPECT("references", streq(read.host, "[::1]:443"));
    REQUIRE(!strpbrk(text, " ?#%\\\r\n") && !strstr(read.repository, ".."));
    REQUIRE(reference_parse(text, &again, &err) == 0 && memcmp(&read, &again, sizeof(read)) == 0);
    host_is_loopback(read.host);
    if (reference_move(&read, rest, &again, &err) == 0)
        REQUIRE(streq(read.digest, again.digest));
}

static void challenge(const char *rest)
{
    AUTO_JSON json_t *challenges = json_object();
    challenge_parse(rest, challenges);
    EXPECT("challenges", streq(json_get_string(json_object_get(challenges, "bearer"), "scope", ""), "a\"b"));
    AUTO_FREE char *text = json_dumps(challenges, 0);
    REQUIRE(text);
}

static void toml(const char *rest)
{
    AUTO_BUF struct buf text = {0};
    struct error err;
    append_unescaped(&text, bytes_of_text(rest));
    AUTO_JSON json_t *table = toml_parse(buf_text(&text), &err);
    EXPECT("registries-conf", json_array_size(json_object_get(table, "unqualified-search-registries")) == 2);
    REQUIRE(table ? json_is_object(table) : after_prefix(err.message, "line ") != NULL);
}

static void choose(const char *rest)
{
    AUTO_JSON json_t *index = json_of(rest);
    struct error err;
    AUTO_RECORD struct oci_descriptor chosen = {0};
    int result = index_choose(json_object_get(index, "manifests"), &chosen, &err);
    EXPECT("manifests", result == 0);
    const char *os = chosen.platform ? chosen.platform->os : "";
    REQUIRE(!*os || streq(os, "linux"));
}

/* A descriptor that has "content" gets the digest and size of a blob with that, unless it has its own. */
static void store_content(const struct image_store *store, json_t *descriptor)
{
    const json_t *content = json_object_get(descriptor, "content");
    char digest[DIGEST_SIZE];
    struct error err;
    if (!json_is_object(content))
        return;
    REQUIRE(blob_put_json(store, content, digest, &err) == 0);
    json_object_update_missing_new(descriptor,
                                   json_pack("{ss sI}", "digest", digest, "size",
                                             (json_int_t)json_dumpb(content, NULL, 0, JSON_COMPACT)));
}

static void manifest(const char *rest)
{
    AUTO_JSON json_t *document = json_of(rest);
    AUTO_FD int dir_fd = open(yard(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const struct image_store store = {scratch.yard, dir_fd, .scratch = scratch.yard};
    char digest[DIGEST_SIZE];
    struct error err;
    if (!document)
        return;
    REQUIRE(make_folders(dir_fd, "blobs", 0700, &err) == 0);
    store_content(&store, json_object_get(document, "config"));
    const json_t *layers = json_object_get(document, "layers");
    for (size_t i = 0; i < json_array_size(layers); i++)
        store_content(&store, json_array_get(layers, i));
    REQUIRE(blob_put_json(&store, document, digest, &err) == 0);
    AUTO_MANIFEST struct manifest read = {0}, again = {0};
    if (manifest_read(&store, digest, &read, &err) < 0)
        return;
    for (size_t i = 0; i < read.count; i++)
        REQUIRE(blob_is_intact(&store, read.layers[i].blob) &&
                digest_check(read.layers[i].diff_id, &err) == 0);
    REQUIRE(manifest_write(&store, &read, digest, &err) == 0 &&
            manifest_read(&store, digest, &again, &err) == 0);
    REQUIRE(again.count == read.count && again.size == read.size);
    EXPECT("manifests", read.count > 0);
}

/* A ustar header and its content. */
static void add_block(char type, const char *mode, const char *path, const char *target, struct bytes content)
{
    char header[512] = {0};
    snprintf(header, 100, "%s", path);
    snprintf(header + 100, 8, "%s", mode);
    snprintf(header + 124, 12, "%011o", (unsigned)content.length);
    memset(header + 148, ' ', 8);
    header[156] = type;
    snprintf(header + 157, 100, "%s", target);
    memset(stpcpy(header + 257, "ustar") + 1, '0', 2); /* and its version */
    unsigned sum = 0;
    FOR_EACH(byte, header)
        sum += (uint8_t)*byte;
    snprintf(header + 148, 8, "%06o", sum & 0777777);
    buf_append(&tar, header, sizeof(header));
    buf_append(&tar, content.data, content.length);
    buf_append(&tar, (char[512]){0}, -content.length % 512);
}

/* TYPE MODE PATH TEXT, where the type is tar's own letter, and the text is a target or the content. */
static void entry(const char *rest)
{
    struct bytes line = bytes_of_text(rest);
    char type = *take_until(&line, " ").data;
    if (!scratch.top)
        scratch_create();
    AUTO_FREE char *mode = text_of(take_until(&line, " ")), *path = path_of(take_until(&line, " "));
    AUTO_FREE char *target = path_of(line);
    bool is_link = type == '1' || type == '2';
    /* Extended headers could give absolute paths, which path_of() has not seen. */
    if (is_link || type == '0' || !memchr(line.data, '/', line.length))
        add_block(type, mode, path, is_link ? target : "", is_link ? bytes_of_text("") : line);
}

static int check_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    if (type == FTW_NS) /* in a folder that only root could enter */
        return 0;
    REQUIRE(!S_ISBLK(info->st_mode) && (!S_ISCHR(info->st_mode) || info->st_rdev == 0));
    REQUIRE(S_ISDIR(info->st_mode) || !(info->st_mode & (S_ISUID | S_ISGID)));
    return 0;
}

static int file_of(const struct buf *bytes, bool gzip, size_t lost)
{
    int fd = memfd_create("layer", MFD_CLOEXEC);
    if (gzip) {
        gzFile file = gzdopen(dup(fd), "w1");
        gzwrite(file, buf_text(bytes), (unsigned)bytes->length);
        REQUIRE(gzclose(file) == Z_OK);
    } else {
        REQUIRE(write_all(fd, buf_text(bytes), bytes->length) == 0);
    }
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    REQUIRE(ftruncate(fd, (off_t)(size - MIN(lost, size))) == 0);
    return fd;
}

/* [BYTES TO LOSE] [gzip]. Unpacks the entries so far, on top of the earlier layers. */
static void layer(const char *rest)
{
    AUTO_BUF struct buf bytes = tar, implied = {0};
    tar = (struct buf){0};
    if (layer_count == LAYERS_MAX)
        return;
    AUTO_FD int fd = file_of(&bytes, strstr(rest, "gzip"), strtoul(rest, NULL, 10));
    AUTO_FREE char *folder = xasprintf("%s/%zu", yard(), layer_count), *bait = xasprintf("%s/bait", yard());
    REQUIRE(mkdir(folder, 0700) == 0);
    int root = lower[layer_count++] = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    struct stat before, after;
    REQUIRE(stat(yard(), &before) == 0);
    _Atomic uint64_t position;
    char digest[DIGEST_SIZE];
    struct error err;
    AUTO_TAR struct tar_reader *reader = tar_open(fd, true, &position, &err);
    if (reader && extract_layer(reader, root, &(struct ids){IDS_SINGLE}, &implied, &err) == 0 &&
        tar_finish(reader, digest, &err) == 0) {
        REQUIRE(digest_check(digest, &err) == 0);
        EXPECT("layers", faccessat(root, "a/c", F_OK, 0) == 0);
        EXPECT("gzip-layers", faccessat(root, "a", F_OK, 0) == 0);
        extract_inherit(root, &implied, lower, layer_count - 1, &err);
    }
    REQUIRE(stat(yard(), &after) == 0 && memcmp(&before.st_ctim, &after.st_ctim, sizeof(after.st_ctim)) == 0);
    REQUIRE(before.st_nlink == after.st_nlink && access(bait, F_OK) < 0);
    nftw(folder, check_entry, 16, FTW_PHYS);
}

static const struct verb verbs[] = {
    {"reference", reference}, {"challenge", challenge}, {"toml", toml},   {"index", choose},
    {"manifest", manifest},   {"entry", entry},         {"layer", layer}, {0},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes script = {(const char *)data, size};
    if (climbs_too_far(script))
        return 0;
    script_run(script, verbs, NULL);
    buf_clear(&tar);
    while (layer_count > 0)
        close(lower[--layer_count]);
    if (has_yard)
        yard_close();
    has_yard = false;
    return 0;
}
