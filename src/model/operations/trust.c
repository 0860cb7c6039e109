#include "model/operations/trust.h"

#include "lib/base/text.h"
#include "model/network/rule.h"

bool is_public_rule(const char *value)
{
    struct rule rule;
    if (rule_parse(value, &rule, IGNORE_ERROR) < 0 || !rule_is_specific(&rule))
        return true;
    if (!*rule.pattern)
        return address_classify(&rule.first) == ADDRESS_PUBLIC;
    const char *dot = strrchr(rule.pattern, '.');
    return !streq(dot ? dot + 1 : rule.pattern, "localhost");
}

int trust_check_file(const struct param *param, const char *value, struct error *err)
{
    bool is_trusted = param->trust == TRUST_FILES || param->trust == TRUST_ANYONE;
    bool is_borrowed = param->type == PARAM_VARIABLES && !strchr(value, '=');
    bool is_default = (param->type == PARAM_BOOL && streq(value, "false")) ||
                      (param->form == FORM_PLACEMENT && streq(value, "local"));
    if ((is_trusted && !is_borrowed) || is_default ||
        (param->trust == TRUST_ADDRESSES && param->form == FORM_RULE && is_public_rule(value)))
        return 0;
    return fail(err, ERR_DENIED, "a file cannot ask for %s \"%.300s\": it %s", param->name, value,
                is_borrowed ? "takes its value from your environment" : param->danger ?: "may reach beyond the sandbox");
}
