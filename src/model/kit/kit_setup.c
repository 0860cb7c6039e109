/* The parts of spec.yaml that become steps: setup, volumes and agentInstructions. */
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/kit/kit_internal.h"

#include <limits.h>

#define NOTES_FOLDER KIT_HOME "/kits-memory"
#define IMAGE_HINT "run `hutch image build base`, and add --template base"

json_t *kit_add_step(struct kit *kit, enum kit_stage stage, const char *label, json_t *request, size_t offset)
{
    AUTO_FREE char *whole = xasprintf("kit \"%s\": %s", kit->name, label);
    json_t *step = RECORD_JSON(kit_step, .label = whole, .request = request, .offset = (int64_t)offset,
                               .size = (int64_t)(kit->data->length - offset),
                               .once = stage != STAGE_FILES && stage != STAGE_STARTUP);
    json_decref(request);
    json_array_append_new(json_array_get(kit->stages, stage), step);
    AUTO_FREE char *text = json_dumps(request, JSON_COMPACT);
    sha256_update(&kit->digest, 1, &(uint8_t){stage});
    sha256_update(&kit->digest, strlen(text), (const uint8_t *)text);
    return step;
}

static char *label_of(const struct node *item, const char *what)
{
    const struct node *description = field(item, "description");
    if (description && description->text)
        return xasprintf("%s \"%.80s\" (line %zu)", what, description->text, item->line);
    return xasprintf("%s (line %zu)", what, item->line);
}

static int read_user(const struct node *item, const char **user, struct error *err)
{
    const char *given = "", *description;
    if (field_text(item, "user", &given, err) < 0 || field_text(item, "description", &description, err) < 0)
        return -1;
    if (streq(given, "0") || streq(given, "root"))
        *user = "root";
    else if (streq(given, "1000") || streq(given, "agent"))
        *user = "agent";
    else if (*given)
        return field_refuse(item, "user", "steps run as root (0) or agent (1000)", err);
    return 0;
}

static int read_install(struct kit *kit, const struct node *item, struct error *err)
{
    const char *command, *user = "root";
    if (node_check_keys(item, KEYS("command", "user", "description"), err) < 0 ||
        field_required(item, "command", &command, err) < 0 || read_user(item, &user, err) < 0)
        return -1;
    AUTO_FREE char *label = label_of(item, "install step");
    /* Bash where there is one: kits count on "set -o pipefail", which an older dash lacks. */
    json_t *request =
        json_pack("{ss sb s[ss] ss}", "op", "exec", "shell", true, "argv", "-c", command, "user", user);
    json_t *step = kit_add_step(kit, STAGE_INSTALL, label, request, kit->data->length);
    if (kit->request->read_only_root)
        json_object_set_new(
            step, "hint",
            json_string("the host template is read-only outside the home folder, /workspace and "
                        "/tmp. If the step installs software, " IMAGE_HINT));
    return 0;
}

static int read_startup(struct kit *kit, const struct node *item, struct error *err)
{
    const char *user = "agent";
    bool background;
    if (node_check_keys(item, KEYS("command", "user", "background", "description"), err) < 0 ||
        field_each(kit, item, "command", field_is_text, err) < 0 || read_user(item, &user, err) < 0 ||
        field_bool(item, "background", &background, err) < 0)
        return -1;
    const struct node *command = field(item, "command");
    if (!command || command->count == 0)
        return node_fail(item, err, "\"command\" is missing or empty");
    json_t *argv = json_array();
    FOR_EACH_CHILD(word, command)
        json_array_append_new(argv, json_string(word->text));
    AUTO_FREE char *label = label_of(item, "startup step");
    json_t *request =
        json_pack("{ss so ss sb}", "op", "exec", "argv", argv, "user", user, "detach", background);
    kit_add_step(kit, STAGE_STARTUP, label, request, kit->data->length);
    return 0;
}

static int read_place(const struct node *item, const char **path, unsigned *mode, struct error *err)
{
    const char *text = "";
    if (field_required(item, "path", path, err) < 0 || field_text(item, "mode", &text, err) < 0)
        return -1;
    AUTO_FREE char *padded = xasprintf("%s/", *path);
    if (**path != '/' || strlen(*path) >= PATH_MAX || strstr(padded, "/../") || strstr(padded, "/./"))
        return node_fail(field(item, "path"), err, "\"path\" must be absolute, without \".\" or \"..\"");
    if (strlen(text) > 4 || text[strspn(text, "01234567")])
        return node_fail(field(item, "mode"), err, "\"mode\" must be octal, such as \"0644\"");
    if (*text)
        *mode = (unsigned)strtoul(text, NULL, 8);
    return 0;
}

static bool is_agents(const char *path)
{
    return path_is_within(path, KIT_HOME) || path_is_within(path, KIT_WORKSPACE);
}

static bool is_temporary(const char *path)
{
    return path_is_within(path, "/tmp") || path_is_within(path, "/run") || path_is_within(path, "/dev");
}

static int refuse_read_only(const struct node *item, const char *path, struct error *err)
{
    node_fail(field(item, "path"), err, "Hutch cannot honour \"path\": the host template cannot keep %s",
              path);
    return error_hint(err, IMAGE_HINT);
}

static int read_file(struct kit *kit, const struct node *item, struct error *err)
{
    static const char workdir[] = "${WORKDIR}";
    const char *path, *content = "", *description;
    unsigned mode = 0644;
    bool only_if_missing;
    if (node_check_keys(item, KEYS("path", "content", "mode", "onlyIfMissing", "description"), err) < 0 ||
        read_place(item, &path, &mode, err) < 0 || field_text(item, "content", &content, err) < 0 ||
        field_text(item, "description", &description, err) < 0 ||
        field_bool(item, "onlyIfMissing", &only_if_missing, err) < 0)
        return -1;
    if (path[strlen(path) - 1] == '/')
        return node_fail(field(item, "path"), err, "\"path\" must name a file");
    if (mode & 06000)
        return field_refuse(item, "mode", "a kit's files cannot be setuid or setgid", err);
    if (kit->request->read_only_root && !is_agents(path) && !is_temporary(path))
        return refuse_read_only(item, path, err);

    AUTO_BUF struct buf text = {0};
    for (const char *at; (at = strstr(content, workdir)); content = at + strlen(workdir))
        buf_printf(&text, "%.*s" KIT_WORKSPACE, (int)(at - content), content);
    buf_append_text(&text, content);
    AUTO_FREE char *label = label_of(item, "file");
    json_t *step = kit_add_file(kit, STAGE_FILES, label, path, mode, buf_text(&text));
    return only_if_missing ? json_object_set_new(step, "unless_exists", json_string(path)) : 0;
}

int kit_read_setup(struct kit *kit, const struct node *spec, struct error *err)
{
    const struct node *setup = field(spec, "setup");
    return node_check_keys(setup, KEYS("install", "files", "startup"), err)
               ?: field_each(kit, setup, "install", read_install, err)
               ?: field_each(kit, setup, "files", read_file, err)
               ?: field_each(kit, setup, "startup", read_startup, err);
}

/* A sandbox's files last until it is removed, as a volume's do. So a volume is a folder of agent's. */
int kit_read_volume(struct kit *kit, const struct node *item, struct error *err)
{
    const char *path, *type = "";
    unsigned mode = 0755;
    if (node_check_keys(item, KEYS("path", "type", "size", "mode"), err) < 0 ||
        read_place(item, &path, &mode, err) < 0 || field_text(item, "type", &type, err) < 0 ||
        field_refuse(item, "size", "a volume is a folder, with no size of its own", err) < 0)
        return -1;
    if (*type)
        return field_refuse(item, "type", "a volume is a folder, and /tmp is the place for a tmpfs", err);
    if (is_temporary(path))
        return field_refuse(item, "path", "/tmp, /run and /dev are emptied at each stop", err);
    if (kit->request->read_only_root && !is_agents(path))
        return refuse_read_only(item, path, err);
    AUTO_BUF struct buf script = {0};
    if (install_read("share/hutch/kits/volume.sh", &script, err) < 0)
        return -1;
    AUTO_FREE char *label = label_of(item, "volume");
    json_t *request = json_pack("{ss s[ssssso] ss}", "op", "exec", "argv", "sh", "-c", script.data, "volume",
                                path, json_sprintf("%o", mode), "user", is_agents(path) ? "agent" : "root");
    kit_add_step(kit, STAGE_VOLUMES, label, request, kit->data->length);
    return 0;
}

int kit_read_instructions(struct kit *kit, const struct node *spec, struct error *err)
{
    const struct node *instructions = field(spec, "agentInstructions");
    const char *filename = "", *content = "";
    if (node_check_keys(instructions, KEYS("filename", "content"), err) < 0 ||
        field_text(instructions, "filename", &filename, err) < 0 ||
        field_text(instructions, "content", &content, err) < 0)
        return -1;
    if (strchr(filename, '/') || is_dot_or_dot_dot(filename))
        return node_fail(field(instructions, "filename"), err,
                         "\"filename\" must be a name, such as AGENTS.md");
    if (!*content)
        return 0;
    AUTO_FREE char *notes = xasprintf(NOTES_FOLDER "/%s.md", kit->name);
    kit_add_file(kit, STAGE_HOME, "agentInstructions", notes, 0644, content);
    if (!*filename)
        return 0;
    AUTO_FREE char *path = xasprintf(KIT_WORKSPACE "/%s", filename);
    AUTO_FREE char *text = xasprintf("%s\nEach kit's instructions are in " NOTES_FOLDER ".\n", content);
    json_t *step = kit_add_file(kit, STAGE_WORKSPACE, "agentInstructions", path, 0644, text);
    return json_object_set_new(step, "unless_exists", json_string(path));
}
