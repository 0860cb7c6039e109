#include "host/image/transfer.h"

#include "lib/base/text.h"

#include <ctype.h>

static void read_value(const char **at, struct buf *value)
{
    if (**at != '"') {
        size_t length = strcspn(*at, ", \t");
        buf_append(value, *at, length);
        *at += length;
        return;
    }
    for (++*at; **at && **at != '"'; ++*at) {
        *at += **at == '\\' && (*at)[1];
        buf_append(value, *at, 1);
    }
    *at += **at == '"';
}

void challenge_parse(const char *header, json_t *challenges)
{
    json_t *parameters = NULL;
    for (const char *at = header;;) {
        at += strspn(at, ", \t");
        AUTO_BUF struct buf name = {0};
        for (; isalnum((unsigned char)*at) || *at == '-' || *at == '_'; at++)
            buf_printf(&name, "%c", tolower((unsigned char)*at));
        if (name.length == 0)
            return;
        at += strspn(at, " \t");
        if (*at != '=') {
            parameters = json_object();
            json_object_set_new(challenges, buf_text(&name), parameters);
            continue;
        }
        at += 1 + strspn(at + 1, " \t");
        AUTO_BUF struct buf value = {0};
        read_value(&at, &value);
        json_object_set_new(parameters, buf_text(&name), json_text(buf_text(&value)));
    }
}
