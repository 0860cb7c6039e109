/* Request targets: percent-decoding, queries and path patterns. */
#include "fuzz.h"

#include "base/text.h"
#include "http/url.h"

static void check_decoding(struct bytes input)
{
    AUTO_FREE char *copy = exact_copy(input);
    AUTO_FREE char *decoded = url_decode(copy, input.length, true);
    if (!decoded)
        return;
    AUTO_BUF struct buf encoded = {0};
    for (const char *at = decoded; *at; at++)
        buf_printf(&encoded, "%%%02x", (uint8_t)*at);
    AUTO_FREE char *again = url_decode(buf_text(&encoded), encoded.length, false);
    REQUIRE(again && streq(again, decoded));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_decoding((struct bytes){(const char *)data, size});
    return 0;
}
