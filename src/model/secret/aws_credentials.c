#include "model/secret/aws_credentials.h"

#include "lib/base/json.h"

#include <string.h>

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
    if (!json_get_string(object, "AccessKeyId", NULL) || !json_get_string(object, "SecretAccessKey", NULL))
        return fail(err, ERR_UNAVAILABLE, "the AWS CLI printed no credentials");
    const char *expiration = json_get_string(object, "Expiration", NULL);
    time_t expiry = 0;
    if (expiration && !parse_time(expiration, &expiry))
        return fail(err, ERR_UNAVAILABLE, "the AWS CLI printed an expiry that is not a time");
    *credentials = (struct aws_credentials){json_get_string(object, "SessionToken", NULL) != NULL,
                                            expiration != NULL, expiry};
    return 0;
}
