/* hutch screenshot. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/sandbox/client.h"
#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/filetree/draft.h"

#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CAPTURE_MS = 120000
};

static int decode(const json_t *image, struct buf *out, struct error *err)
{
    const json_t *data = json_object_get(image, "data");
    size_t length = json_string_length(data);
    if (length == 0 || !base64_append_decoded(out, json_string_value(data), length))
        return fail(err, ERR_INTERNAL, "the sandbox sent a damaged picture");
    return 0;
}

/* Keeps the mode of the file that it replaces, and any link to it. Returns -1 with errno set. */
static int replace(const char *path, mode_t mode, const struct buf *picture)
{
    AUTO_FREE char *real = realpath(path, NULL) ?: xstrdup(path);
    const char *slash = strrchr(real, '/'), *name = slash ? slash + 1 : real;
    AUTO_FREE char *folder = slash ? xstrndup(real, (size_t)(name - real)) : xstrdup(".");
    AUTO_FD int dir_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct draft draft;
    if (dir_fd < 0 || draft_open(&draft, dir_fd) < 0)
        return -1;
    fchmod(draft.fd, mode); /* some filesystems have no modes */
    int result = write_all(draft.fd, picture->data, picture->length) < 0 ? -1 : draft_publish(&draft, name);
    draft_discard(&draft);
    return result;
}

static int save(const char *path, const struct buf *picture, struct error *err)
{
    mode_t mask = umask(0);
    umask(mask);
    struct stat old = {.st_mode = S_IFREG | (0666 & ~mask)};
    stat(path, &old);
    if (!streq(path, "-") && S_ISREG(old.st_mode))
        return replace(path, old.st_mode & 0777, picture) < 0 ? fail_errno(err, "cannot write %s", path) : 0;
    AUTO_FD int fd = streq(path, "-") ? dup(STDOUT_FILENO) : open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write_all(fd, picture->data, picture->length) < 0)
        return fail_errno(err, "cannot write %s", path);
    return 0;
}

int cli_screenshot(json_t *arguments, struct error *err)
{
    RECORD_FROM(args_screenshot, args, arguments);
    const char *path = args.output;
    bool to_stdout = streq(path, "-");
    if (to_stdout && (output_is_json() || isatty(STDOUT_FILENO))) {
        fail(err, ERR_INVALID_ARGUMENT, "a picture cannot go to a terminal, or share stdout with --json");
        return error_hint(err, "name a file: -o page.png");
    }
    AUTO_JSON json_t *result = NULL;
    AUTO_BUF struct buf picture = {0};
    const char *extension = strrchr(path, '.') ?: "";
    bool is_jpeg = strcasecmp(extension, ".jpg") == 0 || strcasecmp(extension, ".jpeg") == 0;
    AUTO_JSON json_t *wanted = json_pack("{ss}", "format", is_jpeg ? "jpeg" : "png");
    if (client_ask(args.name, "computer_screenshot", wanted, CAPTURE_MS, &result, err) < 0)
        return -1;
    json_t *image = json_object_get(result, "image");
    if (decode(image, &picture, err) < 0 || save(path, &picture, err) < 0)
        return -1;

    json_object_del(image, "data");
    json_object_set_new(image, "path", json_text(path));
    if (output_is_json())
        return output_json(image);
    if (!to_stdout)
        output_text("saved %s (%dx%d)\n", path, (int)json_get_integer(image, "width", 0),
                    (int)json_get_integer(image, "height", 0));
    output_note(json_get_string(image, "detail", NULL));
    return 0;
}
