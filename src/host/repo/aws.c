/*
 * A repository sandbox's AWS profiles, and `hutch repo refresh`. Inside, each is a credential_process that
 * calls a bridge to the host's AWS CLI. The settings gain aws: {env, profiles: [{name, host_profile, region,
 * output}]}.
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

static const struct {
    const char *key, *otherwise;
} preferences[] = {{"region", "us-east-1"}, {"output", "json"}};

static json_t *stored(const struct repo *repo, const char *key)
{
    return json_object_get(json_object_get(repo->settings, "aws"), key);
}

static const char *host_name(const json_t *profile)
{
    return json_get_string(profile, "host_profile", "");
}

static const char *inside_name(const json_t *profile)
{
    return json_get_string(profile, "name", "");
}

/* Such text means only itself in the configuration file, to a shell and as an argument. */
static bool is_word(const char *text)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789" PUNCTUATION;
    size_t length = strspn(text, allowed);
    return length > 0 && length <= WORD_MAX && !text[length] && *text != '-';
}

static int add_profile(json_t *profiles, const char *given, struct error *err)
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
    size_t index;
    json_t *other;
    json_array_foreach(profiles, index, other) {
        if (streq(host_name(other), given))
            return 0;
        if (streq(inside_name(other), name)) {
            fail(err, ERR_INVALID_ARGUMENT, "AWS profiles \"%s\" and \"%s\" would both be \"%s\" inside",
                 host_name(other), given, name);
            return error_hint(err, "a final " SUFFIX " is dropped, so choose one of them");
        }
    }
    return json_array_append_new(profiles, json_pack("{s:s, s:s}", "name", name, "host_profile", given));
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
typedef int learn_fn(json_t *profile, const struct aws_call *call, struct error *err);

static int learn_identity(json_t *profile, const struct aws_call *call, struct error *err)
{
    return check_call(call, err);
}

static int learn_preference(json_t *profile, const struct aws_call *call, struct error *err)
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
    return json_object_set_new(profile, key, json_string(value));
}

static int learn_expiry(json_t *profile, const struct aws_call *call, struct error *err)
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
    return json_object_update_new(profile,
                                  json_pack("{s:s?, s:b}", "expires", credentials.expires ? when : NULL,
                                            "long_lived", !credentials.is_session));
}

struct question {
    const char *const *words;
    learn_fn *learn;
    bool needs_region; /* the host's profile may have none */
};

/* Puts every question to every profile, all at once. */
static int ask(const json_t *env, json_t *profiles, const struct question *questions, size_t each,
               struct error *err)
{
    size_t count = json_array_size(profiles) * each;
    AUTO_FREE struct aws_call *calls = xcalloc(count + 1, sizeof(*calls));
    for (size_t i = 0; i < count; i++) {
        const json_t *profile = json_array_get(profiles, i / each);
        calls[i] = (struct aws_call){
            questions[i % each].words, host_name(profile),
            questions[i % each].needs_region ? json_get_string(profile, "region", NULL) : NULL};
    }
    int result = aws_cli_run(env, calls, count, err);
    for (size_t i = 0; i < count; i++) {
        result = result ?: questions[i % each].learn(json_array_get(profiles, i / each), &calls[i], err);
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
    AUTO_JSON json_t *profiles = json_deep_copy(stored(repo, "profiles")) ?: json_array();
    const json_t *env = stored(repo, "env");
    if (ask(env, profiles, &identity, 1, err) < 0 || ask(env, profiles, &export, 1, err) < 0)
        return NULL;
    return TAKE(profiles);
}

/* A sandbox that is reused keeps its mounts. One that is yet to be made has only a configuration. */
static json_t *environment_for(const struct repo *repo, const struct plan *plan, const json_t *earlier,
                               struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (plan->kept)
        site.config = inherit_merge(plan->kept, plan->options, err);
    else if ((plan->earlier ? site_read(&site, repo->sandbox, err)
                            : config_from_options(plan->options, &site.config, err)) < 0)
        return NULL;
    return site.config ? aws_cli_environment(&site, earlier, err) : NULL;
}

static int choose_profiles(struct repo *repo, const struct plan *plan, const json_t *given, struct error *err)
{
    const struct question questions[] = {{ARGV("configure", "get", "region"), learn_preference},
                                         {ARGV("configure", "get", "output"), learn_preference}};
    AUTO_JSON json_t *profiles = json_array();
    for (size_t i = 0; i < json_array_size(given); i++) {
        if (add_profile(profiles, json_string_value(json_array_get(given, i)), err) < 0)
            return -1;
    }
    size_t index;
    json_t *profile;
    json_array_foreach(profiles, index, profile)
        FOR_EACH(preference, preferences)
            json_object_set_new(profile, preference->key, json_string(preference->otherwise));
    AUTO_JSON json_t *env = environment_for(repo, plan, NULL, err);
    if (!env || ask(env, profiles, questions, COUNT(questions), err) < 0)
        return -1;
    json_object_set_new(repo->settings, "aws", json_pack("{s:O, s:O}", "env", env, "profiles", profiles));
    AUTO_JSON json_t *exported = export_all(repo, err);
    return exported ? 0 : -1;
}

/* An empty name stands for all. */
static int drop_profile(json_t *profiles, const char *name, struct error *err)
{
    size_t before = json_array_size(profiles);
    for (size_t i = before; i-- > 0;)
        if (!*name || streq(host_name(json_array_get(profiles, i)), name))
            json_array_remove(profiles, i);
    if (json_array_size(profiles) < before)
        return 0;
    fail(err, ERR_NOT_FOUND, "--unset aws-profile: the sandbox has no such profile");
    return error_hint(err, "see those that it has with `hutch repo status`");
}

/* A replacement may be able to write where the old sandbox could not. */
static int keep_profiles(struct repo *repo, const struct plan *plan, struct error *err)
{
    if (!plan->kept || json_array_size(stored(repo, "profiles")) == 0)
        return 0;
    json_t *env = environment_for(repo, plan, stored(repo, "env"), err);
    return env ? json_object_set_new(json_object_get(repo->settings, "aws"), "env", env) : -1;
}

static int plan_profiles(struct repo *repo, struct plan *plan, struct error *err)
{
    const json_t *given = json_object_get(plan->arguments, "aws_profile");
    const json_t *unset = json_object_get(plan->arguments, "unset");
    for (size_t i = 0; i < json_array_size(unset); i++) {
        const char *name = unset_value(json_string_value(json_array_get(unset, i)), "aws-profile");
        if (name && drop_profile(stored(repo, "profiles"), name, err) < 0)
            return -1;
    }
    if ((json_array_size(given) > 0 ? choose_profiles(repo, plan, given, err)
                                    : keep_profiles(repo, plan, err)) < 0)
        return -1;
    size_t index;
    json_t *profile;
    json_array_foreach(stored(repo, "profiles"), index, profile) {
        AUTO_FREE char *bridge = xasprintf("aws-%s", inside_name(profile));
        json_t *failure = json_sprintf("the host could not renew these AWS credentials. Run `" LOGIN
                                       "` there; `hutch repo refresh` shows the cause",
                                       host_name(profile));
        json_object_set_new(plan->bridges, bridge,
                            json_pack("{s:o, s:s, s:O, s:o}", "argv",
                                      aws_cli_argv(EXPORT, host_name(profile)), "cwd", "/", "env",
                                      stored(repo, "env"), "credentials_failure", failure));
    }
    return 0;
}

static int write_config(struct repo *repo, struct mux *keeper, struct error *err)
{
    const json_t *profiles = stored(repo, "profiles");
    if (!profiles)
        return 0;
    AUTO_FREE const char **arguments =
        xcalloc(json_array_size(profiles) * (1 + COUNT(preferences)) + 1, sizeof(char *));
    const char **next = arguments;
    size_t index;
    json_t *profile;
    json_array_foreach(profiles, index, profile) {
        *next++ = inside_name(profile);
        FOR_EACH(preference, preferences)
            *next++ = json_get_string(profile, preference->key, preference->otherwise);
    }
    return inside_script(keeper, "aws-config.sh", arguments, SCRIPT_MS, NULL, err);
}

static void describe(const struct repo *repo, struct mux *keeper, json_t *status)
{
    json_object_set_new(status, "aws_profiles", json_incref(stored(repo, "profiles")) ?: json_array());
}

static json_t *summarise(const json_t *status)
{
    json_t *mapping = json_array(), *profile;
    size_t index;
    json_array_foreach(json_object_get(status, "aws_profiles"), index, profile)
        json_array_append_new(mapping, json_sprintf("%s -> %s", host_name(profile), inside_name(profile)));
    return mapping;
}

const struct repo_part repo_aws_part = {.plan = plan_profiles,
                                        .fill = write_config,
                                        .describe = describe,
                                        .summarise = summarise,
                                        .label = "aws"};

static void print_expiries(const json_t *profiles)
{
    size_t index;
    json_t *profile;
    json_array_foreach(profiles, index, profile) {
        const char *expires = json_get_string(profile, "expires", NULL);
        output_text("%s -> %s: %s%s\n", host_name(profile), inside_name(profile),
                    expires                                ? "expires "
                    : json_get_bool(profile, "long_lived") ? "long-lived keys, with no expiry"
                                                           : "a session whose expiry is not known",
                    expires ?: "");
    }
    if (json_array_size(profiles) == 0)
        output_text("no AWS profiles; `hutch repo setup --aws-profile NAME` adds one\n");
}

int repo_refresh(json_t *arguments)
{
    AUTO_REPO struct repo repo = {0};
    AUTO_SITE struct site site = SITE_INIT;
    AUTO_JSON json_t *profiles = NULL;
    struct error err;
    if (repo_open_ready(&repo, &err) < 0 || site_open(&site, repo.sandbox, false, &err) < 0 ||
        bridges_renew(&site, &err) < 0 || !(profiles = export_all(&repo, &err)))
        return output_failure(&err);
    AUTO_JSON json_t *result = json_pack("{s:s, s:O}", "sandbox", repo.sandbox, "aws_profiles", profiles);
    if (output_is_json())
        return output_json(result);
    print_expiries(profiles);
    return 0;
}
