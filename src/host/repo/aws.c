/*
 * A repository sandbox's AWS profiles, and `hutch repo refresh`. Inside, each is a credential_process that
 * calls a bridge to the host's AWS CLI.
 */
#include "host/cmdline/output.h"
#include "host/repo/aws_cli.h"
#include "host/repo/inherit.h"
#include "host/repo/inside.h"
#include "host/repo/part.h"
#include "host/repo/verbs.h"
#include "host/sandbox/bridges.h"
#include "host/sandbox/config.h"
#include "host/sandbox/store.h"
#include "lib/base/text.h"
#include "model/secret/aws_credentials.h"

#include <stdio.h>
#include <sys/wait.h>

#define SUFFIX "-readonly"
#define PUNCTUATION "_-.@+=,:/"
#define LOGIN "aws sso login --profile %s"
#define EXPORT ARGV("configure", "export-credentials", "--format", "process")

enum {
    WORD_MAX = 200,
    SCRIPT_MS = 30000
};

/* Such text means only itself in the configuration file, to a shell and as an argument. */
static bool is_word(const char *text)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789" PUNCTUATION;
    size_t length = strspn(text, allowed);
    return length > 0 && length <= WORD_MAX && !text[length] && *text != '-';
}

/* The list has room for it. */
static int add_profile(struct repo_settings *settings, const char *given, struct error *err)
{
    size_t length = strlen(given), suffix = strlen(SUFFIX);
    bool has_suffix = length >= suffix && streq(given + length - suffix, SUFFIX);
    AUTO_FREE char *name = xstrndup(given, has_suffix ? length - suffix : length);
    if (!*name || !is_word(given)) {
        fail(err, ERR_INVALID_ARGUMENT, "AWS profile \"%.200s\" %s", given,
             *name ? "has a name that cannot be used inside" : "would have an empty name inside");
        return error_hint(err,
                          "a name is letters, digits and " PUNCTUATION ", and a final " SUFFIX " is dropped");
    }
    struct aws_settings *aws = settings->aws;
    FOR_EACH_ITEM(other, aws->profiles) {
        if (streq(other->host_profile, given))
            return 0;
        if (streq(other->name, name)) {
            fail(err, ERR_INVALID_ARGUMENT, "AWS profiles \"%s\" and \"%s\" would both be \"%s\" inside",
                 other->host_profile, given, name);
            return error_hint(err, "a final " SUFFIX " is dropped, so choose one of them");
        }
    }
    struct aws_profile *profile = &aws->profiles.items[aws->profiles.count++];
    record_read(&aws_profile_record, NULL, profile, NULL);
    profile->name = record_copy_text(settings, name);
    profile->host_profile = record_copy_text(settings, given);
    return 0;
}

static int check_call(const struct aws_call *call, struct error *err)
{
    AUTO_FREE char *what = xasprintf("aws %s %s", call->words[0], call->words[1]);
    const char *said = buf_text(&call->result.errors);
    if (process_check(what, &call->result, err) == 0)
        return 0;
    if (strstr(said, "Invalid choice")) {
        fail(err, ERR_UNAVAILABLE, "the AWS CLI on PATH is too old to export credentials");
        return error_hint(err, "install version 2.9 or later of it");
    }
    AUTO_FREE char *missing = xasprintf("profile (%s) could not be found", call->profile);
    if (strstr(said, missing)) {
        fail(err, ERR_NOT_FOUND, "the host has no AWS profile \"%s\"", call->profile);
        return error_hint(err, "make it with `aws configure sso --profile %s`, then run `" LOGIN "`",
                          call->profile, call->profile);
    }
    error_prefix(err, "AWS profile \"%s\" does not work", call->profile);
    return error_hint(err, LOGIN, call->profile);
}

/* Takes what one command printed about a profile. */
typedef int learn_fn(void *context, struct aws_profile *profile, const struct aws_call *call,
                     struct error *err);

static int learn_identity(void *context, struct aws_profile *profile, const struct aws_call *call,
                          struct error *err)
{
    return check_call(call, err);
}

static int learn_preference(void *settings, struct aws_profile *profile, const struct aws_call *call,
                            struct error *err)
{
    const char *key = call->words[2], *printed = buf_text(&call->result.output);
    bool is_unset = call->result.status == W_EXITCODE(1, 0);
    if (!is_unset && check_call(call, err) < 0)
        return -1;
    size_t length = strlen(printed);
    AUTO_FREE char *value = xstrndup(printed, length - (length > 0 && printed[length - 1] == '\n'));
    if (!*value)
        return 0;
    if (!is_word(value)) {
        fail(err, ERR_INVALID_ARGUMENT, "the %s of AWS profile \"%s\" is not one word: \"%.200s\"", key,
             call->profile, value);
        return error_hint(err, "aws configure set %s VALUE --profile %s", key, call->profile);
    }
    *(streq(key, "region") ? &profile->region : &profile->output) = record_copy_text(settings, value);
    return 0;
}

static int learn_expiry(void *exported, struct aws_profile *profile, const struct aws_call *call,
                        struct error *err)
{
    struct aws_credentials credentials;
    if (check_call(call, err) < 0 ||
        aws_credentials_parse(buf_text(&call->result.output), &credentials, err) < 0)
        return -1;
    char when[64];
    struct tm fields;
    strftime(when, sizeof(when), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&credentials.expiry, &fields));
    if (!credentials.is_session)
        fprintf(stderr,
                "hutch: warning: AWS profile \"%s\" has long-lived keys, which the agent can read and keep. "
                "Prefer a profile with SSO or a role.\n",
                call->profile);
    json_t *json = record_write(&aws_profile_record, profile);
    json_object_update_new(json, json_pack("{s:s?, s:b}", "expires", credentials.expires ? when : NULL,
                                           "long_lived", !credentials.is_session));
    return json_array_append_new(exported, json);
}

struct question {
    const char *const *words;
    learn_fn *learn;
    bool needs_region; /* the host's profile may have none */
};

/* Puts every question to every profile, all at once. */
static int ask(const struct aws_settings *aws, const struct question *questions, size_t each, void *context,
               struct error *err)
{
    size_t count = aws->profiles.count * each;
    AUTO_FREE struct aws_call *calls = xcalloc(count + 1, sizeof(*calls));
    for (size_t i = 0; i < count; i++) {
        const struct aws_profile *profile = &aws->profiles.items[i / each];
        calls[i] = (struct aws_call){questions[i % each].words, profile->host_profile,
                                     questions[i % each].needs_region ? profile->region : NULL};
    }
    int result = aws_cli_run(aws->env, calls, count, err);
    for (size_t i = 0; i < count; i++) {
        result = result ?: questions[i % each].learn(context, &aws->profiles.items[i / each], &calls[i], err);
        process_result_clear(&calls[i].result);
    }
    return result;
}

/* Exports nothing unless AWS accepts all the profiles. Returns a copy of them, with `expires` and
 * `long_lived`. */
static json_t *export_all(const struct repo *repo, struct error *err)
{
    const struct question identity = {ARGV("sts", "get-caller-identity", "--output", "json"), learn_identity,
                                      true};
    const struct question export = {EXPORT, learn_expiry};
    AUTO_JSON json_t *profiles = json_array();
    const struct aws_settings *aws = repo->settings->aws;
    if (aws && (ask(aws, &identity, 1, NULL, err) < 0 || ask(aws, &export, 1, profiles, err) < 0))
        return NULL;
    return TAKE(profiles);
}

/* A sandbox that is reused keeps its mounts. One that is yet to be made has only a configuration. */
static int choose_environment(struct repo *repo, struct plan *plan, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    AUTO_JSON json_t *config = NULL;
    if (plan->kept ? !(config = inherit_merge(plan->kept, plan->options, err))
                   : (plan->earlier ? site_read(&site, repo->sandbox, err)
                                    : config_from_options(plan->options, &config, err)) < 0)
        return -1;
    if (config)
        site_configure(&site, config, NULL);
    struct aws_settings *aws = repo->settings->aws;
    aws->env = plan->aws_env = aws_cli_environment(&site, aws->env, err);
    return aws->env ? 0 : -1;
}

static int choose_profiles(struct repo *repo, struct plan *plan, struct error *err)
{
    const struct question questions[] = {{ARGV("configure", "get", "region"), learn_preference},
                                         {ARGV("configure", "get", "output"), learn_preference}};
    struct aws_settings *aws = repo->settings->aws = record_allocate(repo->settings, sizeof(*aws));
    aws->profiles.items =
        record_allocate(repo->settings, strv_length(plan->args.aws_profile) * sizeof(struct aws_profile));
    FOR_EACH_STRING(given, plan->args.aws_profile)
        if (add_profile(repo->settings, *given, err) < 0)
            return -1;
    if (choose_environment(repo, plan, err) < 0 ||
        ask(aws, questions, COUNT(questions), repo->settings, err) < 0)
        return -1;
    AUTO_JSON json_t *exported = export_all(repo, err);
    return exported ? 0 : -1;
}

/* An empty name stands for all. */
static int drop_profile(struct aws_settings *aws, const char *name, struct error *err)
{
    size_t before = aws->profiles.count, kept = 0;
    FOR_EACH_ITEM(profile, aws->profiles)
        if (*name && !streq(profile->host_profile, name))
            aws->profiles.items[kept++] = *profile;
    if ((aws->profiles.count = kept) < before)
        return 0;
    fail(err, ERR_NOT_FOUND, "--unset aws-profile: the sandbox has no such profile");
    return error_hint(err, "see those that it has with `hutch repo status`");
}

static int plan_profiles(struct repo *repo, struct plan *plan, struct error *err)
{
    struct aws_settings none = {0}, *aws = repo->settings->aws ?: &none;
    FOR_EACH_STRING(unset, plan->args.unset) {
        const char *name = unset_value(*unset, "aws-profile");
        if (name && drop_profile(aws, name, err) < 0)
            return -1;
    }
    /* A replacement may be able to write where the old sandbox could not. */
    if (strv_length(plan->args.aws_profile) > 0
            ? choose_profiles(repo, plan, err) < 0
            : plan->kept && aws->profiles.count > 0 && choose_environment(repo, plan, err) < 0)
        return -1;
    aws = repo->settings->aws ?: &none;
    FOR_EACH_ITEM(profile, aws->profiles) {
        AUTO_FREE char *bridge = xasprintf("aws-%s", profile->name);
        AUTO_STRV char **argv = aws_cli_argv(&(struct aws_call){EXPORT, profile->host_profile});
        json_t *failure = json_sprintf("the host could not renew these AWS credentials. Run `" LOGIN
                                       "` there; `hutch repo refresh` shows the cause",
                                       profile->host_profile);
        json_object_set_new(plan->bridges, bridge,
                            json_pack("{s:o, s:s, s:O, s:o}", "argv", json_from_strv(argv), "cwd", "/", "env",
                                      aws->env, "credentials_failure", failure));
    }
    return 0;
}

static int write_config(struct repo *repo, struct mux *keeper, struct error *err)
{
    const struct aws_settings *aws = repo->settings->aws;
    if (!aws)
        return 0;
    AUTO_FREE const char **arguments = xcalloc(aws->profiles.count * 3 + 1, sizeof(char *));
    const char **next = arguments;
    FOR_EACH_ITEM(profile, aws->profiles) {
        *next++ = profile->name;
        *next++ = profile->region;
        *next++ = profile->output;
    }
    return inside_script(keeper, ARGV("aws-config.sh"), arguments, SCRIPT_MS, NULL, err);
}

static void describe(const struct repo *repo, const struct repo_report *report)
{
    json_t *profiles = json_array(), *mapping = json_array();
    const struct aws_settings *aws = repo->settings->aws ?: &(struct aws_settings){0};
    FOR_EACH_ITEM(profile, aws->profiles) {
        json_array_append_new(profiles, record_write(&aws_profile_record, profile));
        json_array_append_new(mapping, json_sprintf("%s -> %s", profile->host_profile, profile->name));
    }
    json_object_set_new(report->status, "aws_profiles", profiles);
    json_object_set_new(report->rows, "aws", mapping);
}

const struct repo_part repo_aws_part = {.plan = plan_profiles, .fill = write_config, .describe = describe};

static void print_expiries(const json_t *profiles)
{
    size_t index;
    json_t *json;
    json_array_foreach(profiles, index, json) {
        RECORD_FROM(aws_profile, profile, json);
        const char *expires = json_get_string(json, "expires", NULL);
        output_text("%s -> %s: %s%s\n", profile.host_profile, profile.name,
                    expires                             ? "expires "
                    : json_get_bool(json, "long_lived") ? "long-lived keys, with no expiry"
                                                        : "a session whose expiry is not known",
                    expires ?: "");
    }
    if (json_array_size(profiles) == 0)
        output_text("no AWS profiles; `hutch repo setup --aws-profile NAME` adds one\n");
}

int repo_refresh(json_t *arguments, struct error *err)
{
    AUTO_REPO struct repo repo = {0};
    AUTO_SITE struct site site = SITE_INIT;
    AUTO_JSON json_t *profiles = NULL;
    if (repo_open_ready(&repo, err) < 0 || site_open(&site, repo.sandbox, false, err) < 0 ||
        bridges_renew(&site, err) < 0 || !(profiles = export_all(&repo, err)))
        return -1;
    AUTO_JSON json_t *result = json_pack("{s:s, s:O}", "sandbox", repo.sandbox, "aws_profiles", profiles);
    print_expiries(profiles);
    return output_result(result);
}
