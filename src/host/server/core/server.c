/* What the parts of the server share, and the API key in that. */
#include "host/server/core/server.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/memops.h>
#include <sys/file.h>

#define KEY_FILE "api-key"
/* Some E2B clients take no key of another shape. */
#define KEY_PREFIX "e2b_"

enum {
    KEY_BYTES = 20,
    KEY_MIN = 16,
    KEY_MAX = 4096
};

struct server server;

static int take_key(const char *text, const char *source, struct error *err)
{
    text = skip_bom(text);
    text += strspn(text, " \t\r\n");
    size_t length = 0;
    while (isgraph((unsigned char)text[length]))
        length++;
    if (length < KEY_MIN || text[length + strspn(text + length, " \t\r\n")]) {
        fail(err, ERR_INVALID_ARGUMENT, "the key in %s must be one word of %d or more ASCII characters",
             source, KEY_MIN);
        return error_hint(err, "without it, Hutch makes a key and stores it");
    }
    server.key = xstrndup(text, length);
    return 0;
}

static int make_key(int dir_fd, struct buf *text, struct error *err)
{
    uint8_t random[KEY_BYTES];
    char hex[BASE16_ENCODE_LENGTH(KEY_BYTES) + 1] = "";
    arc4random_buf(random, sizeof(random));
    base16_encode_update(hex, sizeof(random), random);
    buf_printf(text, KEY_PREFIX "%s\n", hex);
    return file_replace(dir_fd, KEY_FILE, text->data, text->length, true, err);
}

int key_load(char **path, struct error *err)
{
    const char *given = getenv("HUTCH_API_KEY"), *root = store_root(err);
    if (given && *given)
        return take_key(given, "HUTCH_API_KEY", err) ?: unsetenv("HUTCH_API_KEY");
    if (!root || make_folders(AT_FDCWD, root, 0700, err) < 0)
        return -1;
    /* Two servers that start at once must agree. */
    AUTO_FD int dir_fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir_fd < 0 || flock(dir_fd, LOCK_EX) < 0)
        return fail_errno(err, "cannot lock %s", root);
    AUTO_BUF struct buf text = {0};
    if (file_read(dir_fd, KEY_FILE, KEY_MAX, &text, err) < 0 &&
        (err->code != ERR_NOT_FOUND || make_key(dir_fd, &text, err) < 0))
        return -1;
    *path = xasprintf("%s/" KEY_FILE, root);
    return take_key(buf_text(&text), *path, err);
}

struct token key_derive(const char *purpose, const char *sandbox)
{
    AUTO_FREE char *subject = xasprintf("%s %s", purpose, sandbox);
    return token_derive((const uint8_t *)server.key, strlen(server.key), subject);
}

bool secret_matches(const char *given, const char *secret)
{
    return given && strlen(given) == strlen(secret) && memeql_sec(given, secret, strlen(secret));
}

bool key_admits(const struct http_head *request)
{
    static const char scheme[] = "Bearer ";
    const char *authorization = http_get(request, "Authorization") ?: "";
    return server.is_private || secret_matches(http_get(request, "X-API-Key"), server.key) ||
           (strncasecmp(authorization, scheme, strlen(scheme)) == 0 &&
            secret_matches(authorization + strlen(scheme), server.key));
}

void key_remove(struct http_head *request)
{
    for (size_t i = request->header_count; i-- > 0;) {
        const char *value = request->headers[i].value, *after_word = strchrnul(value, ' ');
        if (!secret_matches(value, server.key) &&
            !secret_matches(after_word + strspn(after_word, " "), server.key))
            continue;
        AUTO_FREE char *name = xstrdup(request->headers[i].name);
        http_remove(request, name);
        i = request->header_count;
    }
}
