#include "host/image/settings.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>

char *settings_path(const char *variable, const char *in_home, const char *relative)
{
    const char *folder = getenv_nonempty(variable);
    const char *home = getenv_nonempty("HOME");
    if (folder)
        return xasprintf("%s/%s", folder, relative);
    return home && in_home ? xasprintf("%s/%s/%s", home, in_home, relative) : NULL;
}

int settings_read_json(const char *path, json_t **object, struct error *err)
{
    *object = NULL;
    if (!path)
        return 0;
    AUTO_BUF struct buf content = {0};
    if (file_read(AT_FDCWD, path, SETTINGS_FILE_MAX, &content, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    const char *text = skip_bom(buf_text(&content));
    if (!text[strspn(text, " \t\r\n")])
        return 0;
    json_error_t problem;
    *object = json_loads(text, 0, &problem);
    /* The parser's own words could quote a password. */
    return *object ? 0
                   : fail(err, ERR_INVALID_ARGUMENT, "%s is not valid JSON at line %d", path, problem.line);
}
