#include "model/options/options.h"

#include "model/network/rule.h"
#include "model/placement.h"

#define SERVE_WITH "the operator can allow it: hutch serve "
#define NETWORK(member) .section = "network", .key = #member
#define LIMIT(member, its_form)                                                        \
    .section = "limits", .key = #member, .form = (its_form), .needs = PROVIDES_LIMITS, \
    .trust = TRUST_ANYONE, .traits = OPTION_INHERITED | OPTION_TO_GUEST

// clang-format off
const struct param sandbox_options[] = {
    {"mount", PARAM_TEXT_LIST, "Show a host folder or file inside; read-only unless :rw", .max = 256,
     .placeholder = "HOST[:PATH][:ro|:rw]", .key = "mounts", .form = FORM_MOUNT, .needs = PROVIDES_MOUNTS,
     .traits = OPTION_INHERITED, .trust = TRUST_LISTED, .danger = "shows the host's files to the sandbox",
     .privilege = "a mount", .remedy = SERVE_WITH "--allow-mount DIR (callers must give that folder's real path)"},
    {"env", PARAM_VARIABLES, "Set a variable; K alone takes its value from your environment", .letter = 'e',
     .placeholder = "K=V", .key = "env", .traits = OPTION_INHERITED, .trust = TRUST_ANYONE},
    {"ttl_ms", PARAM_DURATION, "Stop the sandbox this long after each start", .flag = "ttl", .placeholder = "30m",
     .key = "ttl_ms", .traits = OPTION_INHERITED | OPTION_TO_GUEST, .trust = TRUST_ANYONE},
    {"nested", PARAM_BOOL, "Let commands create user namespaces (for containers and sandboxes inside)",
     .key = "nested", .needs = PROVIDES_NESTING, .traits = OPTION_INHERITED | OPTION_TO_GUEST,
     .danger = "exposes more of the host's kernel", .privilege = "nested namespaces",
     .remedy = "the operator can give it to every sandbox: hutch serve --nested"},
    {"net", PARAM_TEXT, "Reach public addresses (the default), only what --allow names, or nothing",
     .choices = "public|allowlist|none", NETWORK(mode), .needs = PROVIDES_POLICY, .traits = OPTION_INHERITED,
     .trust = TRUST_ANYONE},
    {"allow", PARAM_TEXT_LIST, "Allow a name, address or range; the default --net is then allowlist",
     .placeholder = "HOST[:PORT]", .max = RULES_MAX, NETWORK(allow), .form = FORM_RULE, .needs = PROVIDES_POLICY,
     .traits = OPTION_INHERITED | OPTION_CHANGES, .trust = TRUST_ADDRESSES,
     .danger = "opens an address that is not public", .privilege = "a private address",
     .remedy = "the operator can give a sandbox that one rule: hutch net allow NAME RULE"},
    {"deny", PARAM_TEXT_LIST, "Deny one, whatever allows it", .placeholder = "HOST[:PORT]", .max = RULES_MAX,
     NETWORK(deny), .form = FORM_RULE, .needs = PROVIDES_POLICY, .traits = OPTION_INHERITED | OPTION_CHANGES,
     .trust = TRUST_ANYONE},
    {"host_port", PARAM_TEXT_LIST, "Make the host's 127.0.0.1:PORT the sandbox's own", .placeholder = "PORT",
     .max = 256, NETWORK(host_ports), .form = FORM_HOST_PORT, .traits = OPTION_INHERITED, .trust = TRUST_LISTED,
     .danger = "opens a port of the host to the sandbox", .privilege = "a port of the host",
     .remedy = SERVE_WITH "--allow-host-port PORT"},
    {"add_host", PARAM_TEXT_LIST, "Pin a name to an address, which may be private", .placeholder = "NAME:IP",
     .max = 256, NETWORK(hosts), .form = FORM_PIN, .traits = OPTION_INHERITED, .trust = TRUST_ADDRESSES,
     .danger = "can lead a name to a private address or to the host", .privilege = "a pinned address",
     .remedy = "the operator can pin that one name: hutch serve --add-host NAME:IP"},
    {"secret", PARAM_TEXT_LIST, "Let it use a shared secret, which it cannot read; see `hutch secret`",
     .placeholder = "ID", .max = 256, .key = "secrets", .form = FORM_SECRET, .traits = OPTION_INHERITED,
     .trust = TRUST_LISTED, .danger = "lets the sandbox use a secret", .privilege = "a secret",
     .remedy = SERVE_WITH "--allow-secret ID"},
    {"embed_origin", PARAM_TEXT_LIST, "Let pages of this origin show the viewer, the IDE and ports in a frame",
     .placeholder = "ORIGIN", .max = 32, .key = "embed_origins", .form = FORM_ORIGIN, .traits = OPTION_INHERITED,
     .trust = TRUST_CALLERS, .danger = "lets another site frame the sandbox's pages"},
    {"public_url", PARAM_TEXT, "Where a TLS reverse proxy serves the viewer, the IDE and ports",
     .placeholder = "URL", .key = "public_url", .form = FORM_PUBLIC_ORIGIN, .traits = OPTION_INHERITED | OPTION_OPEN,
     .danger = "sends the tokens in the sandbox's links to that server"},
    {"template", PARAM_TEXT, "An image or snapshot of `hutch image ls` (default: host, this machine's /usr)",
     .placeholder = "REF", .key = "template", .form = FORM_TEMPLATE, .traits = OPTION_INHERITED, .trust = TRUST_ANYONE},
    {"runtime_class", PARAM_TEXT, "On Kubernetes, the pod's RuntimeClass, such as one for gVisor or Kata",
     .placeholder = "NAME", .key = "runtime_class", .needs = PROVIDES_RUNTIME_CLASS, .traits = OPTION_INHERITED,
     .danger = "chooses how the cluster isolates the sandbox", .privilege = "a runtime class",
     .remedy = "the operator can choose it: hutch serve --runtime-class NAME"},
    {"kit", PARAM_TEXT_LIST, "Set it up with a mixin kit: a folder with a spec.yaml", .placeholder = "PATH", .max = 64,
     .trust = TRUST_FILES, .remedy = "the operator can give every sandbox that kit: hutch serve --kit PATH"},
    {"kit_arg", PARAM_VARIABLES, "Give the kits an argument; KIT.NAME gives it to one", .placeholder = "NAME=VALUE",
     .trust = TRUST_FILES, .remedy = "the operator can give it: hutch serve --kit PATH --kit-arg NAME=VALUE"},
    {"trust", PARAM_BOOL, "Let a computer file or a kit ask for mounts, secrets, host ports and private addresses",
     PARAM_NOT_IN_FILE},
    {"public_only", PARAM_TEXT_LIST, "Those allow rules that open only public addresses", PARAM_HIDDEN, .max = RULES_MAX,
     NETWORK(public_only), .form = FORM_RULE, .traits = OPTION_INHERITED | OPTION_CHANGES | OPTION_OPEN},
    {"lease_ms", PARAM_DURATION, "Remove a new sandbox once it goes this long without `renew`",
     PARAM_HIDDEN | PARAM_FOR_PROGRAMS, .key = "lease_ms", .traits = OPTION_CHANGES, .trust = TRUST_CALLERS},
    {"keep_work", PARAM_BOOL, "At the end of its lease, stop and keep it if files were left in it",
     PARAM_HIDDEN | PARAM_FOR_PROGRAMS, .key = "keep_work", .traits = OPTION_CHANGES, .trust = TRUST_CALLERS},
    {"must_exist", PARAM_BOOL, "Resume it, but do not create it", PARAM_HIDDEN},
    {"must_be_new", PARAM_BOOL, "Fail if the name is taken", PARAM_HIDDEN | PARAM_FOR_PROGRAMS, .trust = TRUST_CALLERS},
    {"untrusted_kits", PARAM_BOOL, "A file chose the kits, without --trust", PARAM_HIDDEN},
    {"allow_is_fixed", PARAM_BOOL, "Those kits may allow no more than the user did", PARAM_HIDDEN},
    {"labels", PARAM_VARIABLES, "Names and values of your own, which its status shows", PARAM_HIDDEN | PARAM_FOR_PROGRAMS,
     .max = 64 << 10, .key = "labels", .traits = OPTION_INHERITED | OPTION_CHANGES | OPTION_COMPARED, .trust = TRUST_CALLERS},
    {"spare", PARAM_BOOL, "It waits in a server's pool", PARAM_HIDDEN, .key = "spare",
     .traits = OPTION_TO_GUEST | OPTION_CHANGES},
    {"e2b", PARAM_BOOL, "It has the /home/user of E2B's sandboxes", PARAM_HIDDEN, .key = "e2b",
     .traits = OPTION_INHERITED | OPTION_TO_GUEST, .trust = TRUST_CALLERS},
    {"served", PARAM_BOOL, "A server made it for a remote caller", PARAM_HIDDEN, .key = "served",
     .traits = OPTION_INHERITED},
    {"placement", PARAM_TEXT, "Where it runs (default: local)", .flag = "on", .placeholder = "PLACEMENT",
     .key = "placement", .form = FORM_PLACEMENT, .traits = OPTION_INHERITED, .trust = TRUST_LISTED,
     .danger = "runs the sandbox elsewhere, with your credentials", .privilege = "another placement",
     .remedy = SERVE_WITH "--allow-on PLACEMENT"},
    {"memory", PARAM_TEXT, "Limit memory; refused where it cannot be enforced", .placeholder = "2G",
     LIMIT(memory, FORM_MEMORY)},
    {"cpus", PARAM_TEXT, "Limit CPU time to that of N cores, such as 0.5; refused likewise", .placeholder = "N",
     LIMIT(cpus, FORM_CPUS)},
    {"pids", PARAM_TEXT, "Limit processes and threads; refused likewise", .placeholder = "N", LIMIT(pids, FORM_PIDS)},
    {0},

    /* What `start --file` adds to valid options. With computer_file, that file could resume a fork by its name. */
    {"computer", .flag = "file", .key = "computer", .traits = OPTION_INHERITED | OPTION_OPEN},
    {"computer_file", .flags = PARAM_HIDDEN, .key = "computer_file", .traits = OPTION_TO_SUCCESSOR | OPTION_OPEN},
    {"programs", .flags = PARAM_HIDDEN, .key = "programs", .traits = OPTION_INHERITED | OPTION_OPEN},

    {.key = "version", .traits = OPTION_INHERITED | OPTION_TO_GUEST | OPTION_OPEN},
    {.key = "name", .traits = OPTION_TO_SUCCESSOR | OPTION_TO_GUEST | OPTION_OPEN},
    {.key = "created", .traits = OPTION_CHANGES | OPTION_OPEN},
    {.key = "created_ms", .traits = OPTION_OPEN},
    {.key = "image", .traits = OPTION_TO_FORK | OPTION_OPEN},
    {.key = "kits", .traits = OPTION_INHERITED | OPTION_OPEN},
    {.key = "throwaway", .traits = OPTION_TO_GUEST | OPTION_CHANGES | OPTION_OPEN},
    {.key = "kept", .traits = OPTION_CHANGES | OPTION_OPEN},
    {.key = "made_for", .traits = OPTION_CHANGES | OPTION_OPEN},
    {.key = "artifacts", .traits = OPTION_CHANGES | OPTION_OPEN},
    {.key = "repository", .traits = OPTION_TO_SUCCESSOR, .privilege = "a repository"},
    {.key = "forked_repository", .traits = OPTION_TO_FORK | OPTION_OPEN},
};
// clang-format on

const struct param *setting_next(const struct param *row)
{
    for (row = row ? row + 1 : sandbox_options; row < sandbox_options + COUNT(sandbox_options); row++)
        if (row->key)
            return row;
    return NULL;
}

json_t *setting_in(const json_t *config, const struct param *row)
{
    return json_object_get(row->section ? json_object_get(config, row->section) : config, row->key);
}

int setting_put(json_t *config, const struct param *row, json_t *value)
{
    json_t *section = row->section ? json_object_get(config, row->section) : config;
    if (!section)
        json_object_set_new(config, row->section, section = json_object());
    return json_object_set_new(section, row->key, value);
}
