/* Builds a tree from libyaml's events. libyaml itself reads the encoding, the BOM and the line ends. */
#include "model/kit/yaml.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <yaml.h>

enum {
    MAX_FILE = 1 << 20,
    MAX_DEPTH = 32,
    /* Of the whole tree, with aliases expanded. */
    MAX_NODES = 100000,
    MAX_TEXT = 4 << 20,
};

struct document {
    struct node root; /* first, so that node_free() finds the rest */
    char *file;
};

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *file;
    const char *bytes;
    json_t *anchors;      /* name: index in `anchored` */
    struct node anchored; /* shallow copies, as the tree's own nodes move while their parent grows */
    size_t nodes, text;
};

static void clear(struct node *node)
{
    for (size_t i = 0; i < node->count; i++)
        clear(&node->children[i]);
    free(node->children);
    free(node->key);
    free(node->text);
}

static struct node *add_child(struct node *parent)
{
    bool full = (parent->count & (parent->count - 1)) == 0;
    if (full)
        parent->children = xrealloc(parent->children, (parent->count * 2 ?: 1) * sizeof(struct node));
    struct node *child = &parent->children[parent->count++];
    *child = (struct node){.file = parent->file};
    return child;
}

static int fail_here(const struct reader *reader, struct error *err, const char *problem)
{
    struct node here = {.file = reader->file, .line = reader->event.start_mark.line + 1};
    return node_fail(&here, err, "%s", problem);
}

static int advance(struct reader *reader, struct error *err)
{
    yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(parser, &reader->event))
        return 0;
    struct node here = {.file = reader->file, .line = parser->problem_mark.line + 1};
    /* For bytes that are not text, libyaml gives an offset and no line. */
    if (parser->error == YAML_READER_ERROR)
        for (size_t i = 0; i < parser->problem_offset; i++)
            here.line += reader->bytes[i] == '\n';
    if (!parser->context)
        node_fail(&here, err, "not valid YAML: %s", parser->problem ?: "out of memory");
    else
        node_fail(&here, err, "not valid YAML: %s %s from line %zu", parser->problem, parser->context,
                  parser->context_mark.line + 1);
    if (parser->error == YAML_READER_ERROR || parser->error == YAML_MEMORY_ERROR)
        return -1;
    return error_hint(err, "indent with spaces and not tabs, put a plain space after each colon, and quote a "
                           "value that begins with * or holds \": \"");
}

static int charge(struct reader *reader, size_t text, int depth, struct error *err)
{
    reader->text += text;
    if (depth <= MAX_DEPTH && ++reader->nodes <= MAX_NODES && reader->text <= MAX_TEXT)
        return 0;
    fail_here(reader, err, depth > MAX_DEPTH ? "values are nested too deeply" : "the document is too large");
    err->code = ERR_TOO_LARGE;
    return error_hint(err, "with aliases expanded, the limits are %d levels, %d values and %d MiB", MAX_DEPTH,
                      MAX_NODES, MAX_TEXT >> 20);
}

static int copy_value(struct reader *reader, const struct node *from, struct node *to, int depth,
                      struct error *err)
{
    if (charge(reader, strlen(from->text ?: "") + strlen(from->key ?: ""), depth, err) < 0)
        return -1;
    to->kind = from->kind;
    to->text = from->text ? xstrdup(from->text) : NULL;
    FOR_EACH_CHILD(original, from) {
        struct node *child = add_child(to);
        child->line = original->line;
        child->key = original->key ? xstrdup(original->key) : NULL;
        if (copy_value(reader, original, child, depth + 1, err) < 0)
            return -1;
    }
    return 0;
}

static int read_alias(struct reader *reader, struct node *node, int depth, struct error *err)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    int64_t index = json_get_integer(reader->anchors, name, -1);
    if (index >= 0)
        return copy_value(reader, &reader->anchored.children[index], node, depth, err);
    node_fail(node, err, "no anchor is named \"%s\"", name);
    return error_hint(err, "put a value that begins with * in quotes");
}

static int scalar_text(struct reader *reader, char **text, struct error *err)
{
    const char *value = (const char *)reader->event.data.scalar.value;
    if (strlen(value) != reader->event.data.scalar.length)
        return fail_here(reader, err, "text cannot hold a NUL");
    *text = xstrdup(value);
    return 0;
}

static int read_scalar(struct reader *reader, struct node *node, struct error *err)
{
    const char *value = (const char *)reader->event.data.scalar.value;
    if (reader->event.data.scalar.plain_implicit &&
        (!*value || streq(value, "~") || strcasecmp(value, "null") == 0))
        return 0;
    node->kind = NODE_SCALAR;
    return scalar_text(reader, &node->text, err);
}

static int read_key(struct reader *reader, struct node *member, json_t *seen, struct error *err)
{
    if (reader->event.type != YAML_SCALAR_EVENT)
        return fail_here(reader, err, "a key must be text");
    if (scalar_text(reader, &member->key, err) < 0)
        return -1;
    json_t *first = json_object_get(seen, member->key);
    if (first)
        return node_fail(member, err, "\"%s\" is already given on line %lld", member->key,
                         json_integer_value(first));
    json_object_set_new_nocheck(seen, member->key, json_integer((json_int_t)member->line));
    return advance(reader, err);
}

static int read_value(struct reader *reader, struct node *node, int depth, struct error *err);

static int read_children(struct reader *reader, struct node *node, int depth, struct error *err)
{
    AUTO_JSON json_t *seen = json_object();
    node->kind = reader->event.type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
    while (advance(reader, err) == 0) {
        if (reader->event.type == YAML_MAPPING_END_EVENT || reader->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        struct node *child = add_child(node);
        child->line = reader->event.start_mark.line + 1;
        if ((node->kind == NODE_MAP && read_key(reader, child, seen, err) < 0) ||
            read_value(reader, child, depth + 1, err) < 0)
            break;
    }
    return -1;
}

static int read_value(struct reader *reader, struct node *node, int depth, struct error *err)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, node, depth, err);

    bool scalar = event->type == YAML_SCALAR_EVENT;
    bool map = event->type == YAML_MAPPING_START_EVENT;
    const char *tag = (const char *)(scalar ? event->data.scalar.tag
                                     : map  ? event->data.mapping_start.tag
                                            : event->data.sequence_start.tag);
    const char *name = (const char *)(scalar ? event->data.scalar.anchor
                                      : map  ? event->data.mapping_start.anchor
                                             : event->data.sequence_start.anchor);
    if (tag && !(scalar && streq(tag, YAML_STR_TAG))) {
        node_fail(node, err, "the tag \"%s\" is not supported", tag);
        return error_hint(err, "put a value that begins with ! in quotes");
    }
    AUTO_FREE char *anchor = name ? xstrdup(name) : NULL;
    if (charge(reader, scalar ? event->data.scalar.length : 0, depth, err) < 0 ||
        (scalar ? read_scalar(reader, node, err) : read_children(reader, node, depth, err)) < 0)
        return -1;
    /* Known only once it is complete, so that no value can hold itself. */
    if (anchor) {
        json_object_set_new_nocheck(reader->anchors, anchor,
                                    json_integer((json_int_t)reader->anchored.count));
        *add_child(&reader->anchored) = *node;
    }
    return 0;
}

static int read_stream(struct reader *reader, struct node *root, struct error *err)
{
    while (advance(reader, err) == 0) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (advance(reader, err) < 0)
            break;
        /* What follows a stray "---" is an empty document. */
        if (reader->event.type == YAML_SCALAR_EVENT && reader->event.data.scalar.length == 0)
            continue;
        if (reader->nodes)
            return fail_here(reader, err, "a second document begins here, and only one is allowed");
        root->line = reader->event.start_mark.line + 1;
        if (read_value(reader, root, 0, err) < 0)
            break;
    }
    return -1;
}

struct node *yaml_parse(const char *file, const char *bytes, size_t length, struct error *err)
{
    struct document *document = NEW(struct document);
    document->file = xstrdup(file);
    document->root = (struct node){.file = document->file, .line = 1};

    struct reader reader = {.file = document->file, .bytes = bytes ?: "", .anchors = json_object()};
    if (!yaml_parser_initialize(&reader.parser))
        abort();
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)reader.bytes, length);
    int result = read_stream(&reader, &document->root, err);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    json_decref(reader.anchors);
    free(reader.anchored.children);
    if (result == 0)
        return &document->root;
    node_free(&document->root);
    return NULL;
}

static int read_file(const char *path, struct buf *out, struct error *err)
{
    /* Opening a FIFO that nobody writes to would otherwise wait for ever. */
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0)
        return fail_errno(err, "cannot read %s", path);
    return read_all(fd, path, MAX_FILE, out, err);
}

struct node *yaml_load(const char *path, struct error *err)
{
    AUTO_BUF struct buf bytes = {0};
    return read_file(path, &bytes, err) < 0 ? NULL : yaml_parse(path, bytes.data, bytes.length, err);
}

void node_free(struct node *root)
{
    if (!root)
        return;
    clear(root);
    free(((struct document *)root)->file);
    free(root);
}
