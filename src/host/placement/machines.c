#include "host/placement/machines.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/protocol/launch.h"

#include <fcntl.h>
#include <glob.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>

enum {
    GUEST_MAX = 256 << 20,
    HASH_BYTES = 12,
};

const char *machine_guests_hash(struct error *err)
{
    static char hex[BASE16_ENCODE_LENGTH(HASH_BYTES) + 1];
    if (*hex)
        return hex;
    AUTO_FREE char *own = install_path(GUEST_PROGRAM);
    AUTO_FREE char *others = install_path("libexec/hutch/*/hutch-guest");
    glob_t guests = {0};
    glob(own, GLOB_NOCHECK | GLOB_NOESCAPE, NULL, &guests);
    glob(others, GLOB_APPEND | GLOB_NOESCAPE, NULL, &guests);
    struct sha256_ctx hash;
    sha256_init(&hash);
    int result = 0;
    for (size_t i = 0; result == 0 && i < guests.gl_pathc; i++) {
        AUTO_BUF struct buf content = {0};
        result = file_read(AT_FDCWD, guests.gl_pathv[i], GUEST_MAX, &content, err);
        sha256_update(&hash, content.length, (const uint8_t *)buf_text(&content));
    }
    globfree(&guests);
    if (result < 0)
        return NULL;
    uint8_t digest[HASH_BYTES];
    sha256_digest(&hash, sizeof(digest), digest);
    base16_encode_update(hex, sizeof(digest), digest);
    return hex;
}
