/*
 * The first byte chooses a kit, a computer file, YAML alone, or a pattern and on the next line its text. The
 * second is whether --trust was given. What is accepted without it gives the sandbox nothing of the host's.
 */
#include "scratch.h"

#include "host/sandbox/config.h"
#include "lib/base/text.h"
#include "lib/filetree/wire.h"
#include "model/kit/kit.h"
#include "model/kit/kit_internal.h"
#include "model/kit/yaml.h"
#include "model/operations/operations.h"
#include "model/operations/trust.h"
#include "model/options/config.h"

static void write_file(const char *folder, const char *name, struct bytes content)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(write_all(fd, content.data, content.length) == 0);
}

static void require_public(const json_t *rules)
{
    for (size_t i = 0; i < json_array_size(rules); i++)
        REQUIRE(is_public_rule(json_string_value(json_array_get(rules, i))));
}

/* A step's input is whole records, of which the last is the end. */
static void check_step(const json_t *step, const struct buf *data)
{
    const json_t *request = json_object_get(step, "request");
    int64_t offset = json_get_integer(step, "offset", -1), size = json_get_integer(step, "size", -1);
    REQUIRE(json_get_string(step, "label", NULL) && json_get_string(request, "op", NULL));
    REQUIRE(offset >= 0 && size >= 0 && (size_t)(offset + size) <= data->length);
    struct tree_record record = {RECORD_END};
    for (struct bytes input = {buf_text(data) + offset, (size_t)size}; input.length > 0;) {
        REQUIRE(input.length >= sizeof(record));
        memcpy(&record, take_bytes(&input, sizeof(record)).data, sizeof(record));
        record = tree_record_swap(record);
        REQUIRE(!(record.mode & (S_ISUID | S_ISGID)));
        take_bytes(&input, record.name_length + (record.kind == RECORD_DATA ? record.size : 0));
    }
    REQUIRE(record.kind == RECORD_END);
}

/* spec.yaml, and after a form feed one of the kit's files. */
static void read_kit(struct bytes input, bool trusted)
{
    const char *yard = yard_open();
    struct error err;
    write_file(yard, "spec.yaml", take_until(&input, "\f"));
    if (input.length > 0) {
        AUTO_FREE char *home = xasprintf("%s/files/home", yard);
        REQUIRE(make_folders(AT_FDCWD, home, 0700, &err) == 0);
        write_file(home, "file", input);
    }
    AUTO_JSON json_t *arguments = json_object();
    AUTO_JSON json_t *secrets =
        json_pack("{s{s[s] ss}}", "api", "hosts", "api.test", "header", "Authorization");
    const char *paths[] = {yard, NULL};
    struct kit_request request = {paths, arguments, trusted, .read_only_root = !trusted, .secrets = secrets};
    AUTO_KIT_PLAN struct kit_plan plan = {0};
    if (kit_plan_build(&plan, &request, &err) == 0) {
        const json_t *kit = json_array_get(plan.kits, 0);
        EXPECT("kit-with-network", json_array_size(json_object_get(kit, "allow")) > 0);
        EXPECT("kit-with-steps", json_array_size(plan.steps) > 0);
        REQUIRE(strlen(json_get_string(kit, "digest", "")) == 64 && *json_get_string(kit, "name", ""));
        if (!trusted)
            require_public(json_object_get(kit, "allow"));
        for (size_t i = 0; i < json_array_size(plan.steps); i++)
            check_step(json_array_get(plan.steps, i), &plan.data);
    }
    yard_close();
}

static void read_computer_file(struct bytes input, bool trusted)
{
    static const char *const dangers[] = {"mount",    "secret",       "host_port",
                                          "add_host", "embed_origin", "public_url"};
    const char *yard = yard_open();
    struct error err;
    write_file(yard, "computer.yaml", input);
    AUTO_FREE char *path = xasprintf("%s/computer.yaml", yard);
    AUTO_JSON json_t *arguments = json_pack("{sb}", "trust", trusted);
    setenv("HOST_VARIABLE", "\x01of the host", true);
    if (computer_file_apply(path, arguments, &err) == 0) {
        AUTO_FREE char *text = json_dumps(arguments, JSON_COMPACT);
        RECORD_FROM(config, config, arguments);
        REQUIRE(text && config_patience_ms(&config) >= 0);
        EXPECT("computer-with-apps", strstr(text, "site.test") && strstr(text, "browser"));
        EXPECT("computer-that-needs-trust", json_object_get(arguments, "mount"));
        FOR_EACH(danger, dangers)
            REQUIRE(trusted || !json_object_get(arguments, *danger));
        if (!trusted) {
            REQUIRE(!strstr(text, "\\u0001of the host") && !json_get_bool(arguments, "nested"));
            REQUIRE(streq(json_get_string(arguments, "placement", "local"), "local"));
            require_public(json_object_get(arguments, "allow"));
        }
    }
    yard_close();
}

static void check_node(const struct node *node, int depth)
{
    REQUIRE(depth <= 32 && node->line > 0 && !node->text == (node->kind != NODE_SCALAR));
    REQUIRE(node->count == 0 || node->kind == NODE_LIST || node->kind == NODE_MAP);
    AUTO_JSON json_t *text = json_string(node->text ?: ""), *key = json_string(node->key ?: "");
    REQUIRE(text && key); /* they are UTF-8 */
    for (size_t i = 0; i < node->count; i++) {
        REQUIRE(!node->children[i].key == (node->kind == NODE_LIST));
        check_node(&node->children[i], depth + 1);
    }
}

static void read_yaml(struct bytes input, bool trusted)
{
    struct error err;
    struct node *root = yaml_parse("file", input.data, input.length, &err);
    EXPECT("yaml", root && root->count == 3);
    if (root)
        check_node(root, 0);
    else
        REQUIRE(after_prefix(err.message, "file:"));
    node_free(root);
}

/* A pattern is matched against the whole text, so one made of plain letters matches only itself. */
static void match(struct bytes input, bool trusted)
{
    AUTO_FREE char *pattern = take_line(&input), *text = text_of(take_bytes(&input, 4096));
    struct error err;
    bool matches;
    if (pattern_match(pattern, text, &matches, &err) < 0)
        return;
    EXPECT("pattern", matches);
    if (!pattern[strspn(pattern, "abcdefgh")])
        REQUIRE(matches == streq(pattern, text));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const readers[])(struct bytes, bool) = {read_kit, read_computer_file, read_yaml, match};
    struct bytes input = {(const char *)data, size};
    unsigned choice = take_choice(&input, COUNT(readers));
    bool trusted = take_choice(&input, 2);
    readers[choice](input, trusted);
    return 0;
}
