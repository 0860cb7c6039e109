#include "model/secret/aws_credentials.h"

#include "lib/base/record.h"

#include <string.h>

// clang-format off
RECORD(aws_export,
    (TEXT, key_id, .key = "AccessKeyId"), (TEXT, key, .key = "SecretAccessKey"),
    (TEXT, session_token, .key = "SessionToken"), (TEXT, expiration, .key = "Expiration"));
// clang-format on

/* Python's isoformat(): 2030-01-02T03:04:05[.678901][+02:00]. */
static bool parse_time(const char *text, time_t *when)
{
    struct tm fields = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &fields);
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (rest && *rest)
        rest = strptime(rest, "%z", &fields);
    long offset = fields.tm_gmtoff; /* timegm() clears it */
    *when = timegm(&fields) - offset;
    return rest && !*rest;
}

int aws_credentials_parse(const char *text, struct aws_credentials *credentials, struct error *err)
{
    AUTO_JSON json_t *object = json_loads(text, 0, NULL);
    RECORD_FROM(aws_export, printed, object);
    if (!printed.key_id || !printed.key)
        return fail(err, ERR_UNAVAILABLE, "the AWS CLI printed no credentials");
    time_t expiry = 0;
    if (printed.expiration && !parse_time(printed.expiration, &expiry))
        return fail(err, ERR_UNAVAILABLE, "the AWS CLI printed an expiry that is not a time");
    *credentials =
        (struct aws_credentials){printed.session_token != NULL, printed.expiration != NULL, expiry};
    return 0;
}
