/* The operations that an agent may ask for. Models read these summaries, so each says what a model must know.
 */
#include "model/operations/operations.h"

// clang-format off
#define COORDINATE .min = -COORDINATE_MAX, .max = COORDINATE_MAX
#define POINT(need) \
    {"x", PARAM_NUMBER, "Pixels from the left edge", need, COORDINATE}, \
    {"y", PARAM_NUMBER, "Pixels from the top edge", need, COORDINATE}
#define FRAME \
    {"frame_id", PARAM_TEXT, "The frame_id of the scaled or cropped screenshot that the points were read from", \
     .max = 100}
#define BUTTON {"button", PARAM_TEXT, "The mouse button", .choices = "left|middle|right|back|forward", .fallback = "left"}
#define MODIFIERS {"modifiers", PARAM_KEYS, "Keys to hold meanwhile, such as [\"Shift\"]"}
#define SCREENSHOT {"screenshot", PARAM_BOOL, "Also return a screenshot taken afterwards"}
#define REF {"ref", PARAM_TEXT, "An element's ref, from browser_read", PARAM_REQUIRED, .max = 100}
#define PATH(summary, need) {"path", PARAM_TEXT, summary "; a relative one starts at /workspace", need, .max = 4095}
#define ENCODING {"encoding", PARAM_TEXT, "How the content is written", .choices = "utf-8|base64", .fallback = "utf-8"}
#define TOOL(name, summary, params, needs) {name, NULL, summary, params, OP_AGENT, .phase = PHASE_##needs}
#define VIEW(name, summary, params, needs) {name, NULL, summary, params, OP_AGENT | OP_READ_ONLY, .phase = PHASE_##needs}

const struct operation tools[] = {
    VIEW("computer_screenshot", "Take a screenshot",
         PARAMS({"region", PARAM_REGION, "Only this part of the screen: [x0, y0, x1, y1]"},
                {"max_width", PARAM_INTEGER, "Scale the picture down to this width", .min = 16, .max = 16384},
                {"format", PARAM_TEXT, "The picture's format", .choices = "png|jpeg", .fallback = "png"},
                {"quality", PARAM_INTEGER, "Only with the format jpeg: its quality (default: 80)", .min = 1, .max = 100},
                FRAME), READY),
    TOOL("computer_click", "Click at a point, or where the pointer is",
         PARAMS(POINT(0), BUTTON, {"count", PARAM_INTEGER, "2 for a double click", .fallback = "1", .min = 1, .max = 10},
                MODIFIERS, FRAME, SCREENSHOT), READY),
    TOOL("computer_drag", "Press a button at the first point, move through the others, and release it",
         PARAMS({"path", PARAM_POINTS, "Two or more points: [[x, y], ...]", PARAM_REQUIRED, .min = 2, .max = 1000}, BUTTON,
                {"duration_ms", PARAM_INTEGER, "How long the movement takes", .min = 0, .max = 60000},
                MODIFIERS, FRAME, SCREENSHOT), READY),
    TOOL("computer_scroll", "Turn the wheel at a point, or where the pointer is",
         PARAMS({"direction", PARAM_TEXT, "Where to scroll", PARAM_REQUIRED, .choices = "up|down|left|right"},
                {"amount", PARAM_INTEGER, "Wheel notches", .fallback = "3", .min = 1, .max = 1000},
                POINT(0), MODIFIERS, FRAME, SCREENSHOT), READY),
    TOOL("computer_type", "Type text where the focus is",
         PARAMS({"text", PARAM_TEXT, "Any Unicode; a newline is Enter and a tab is Tab", PARAM_REQUIRED, .max = 65536},
                SCREENSHOT), READY),
    TOOL("computer_key", "Press one key or chord",
         PARAMS({"keys", PARAM_KEYS, "Such as \"Enter\", \"Control+a\" or [\"Alt\", \"Left\"]", PARAM_REQUIRED},
                {"repeat", PARAM_INTEGER, "How many times", .fallback = "1", .min = 1, .max = 1000}, SCREENSHOT), READY),
    VIEW("computer_wait", "Wait",
         PARAMS({"ms", PARAM_INTEGER, "Milliseconds", PARAM_REQUIRED, .min = 0, .max = 300000}, SCREENSHOT), READY),
    TOOL("computer_pointer_move", "Move the pointer", PARAMS(POINT(PARAM_REQUIRED), FRAME, SCREENSHOT), READY),
    TOOL("computer_pointer_down", "Press a mouse button and hold it", PARAMS(POINT(0), BUTTON, FRAME, SCREENSHOT), READY),
    TOOL("computer_pointer_up", "Release a mouse button", PARAMS(POINT(0), BUTTON, FRAME, SCREENSHOT), READY),
    VIEW("computer_pointer_position", "Tell where the pointer is", PARAMS(FRAME), READY),
    TOOL("computer_keyboard_down", "Press keys and hold them, through later calls",
         PARAMS({"keys", PARAM_KEYS, "The keys", PARAM_REQUIRED}, SCREENSHOT), READY),
    TOOL("computer_keyboard_up", "Release held keys",
         PARAMS({"keys", PARAM_KEYS, "The keys (default: all)"}, SCREENSHOT), READY),
    TOOL("computer_action", "Perform an Anthropic or OpenAI computer-use action",
         PARAMS({"action", PARAM_OBJECT, "The action object, unchanged", PARAM_REQUIRED}, FRAME, SCREENSHOT), READY),

    TOOL("browser_navigate", "Load a URL in the active tab, or move through its history",
         PARAMS({"url", PARAM_TEXT, "The URL", .max = 2 << 20},
                {"to", PARAM_TEXT, "In place of a URL", .choices = "back|forward|reload"}, SCREENSHOT), READY),
    TOOL("browser_tabs", "List, open, select or close tabs",
         PARAMS({"action", PARAM_TEXT, "What to do", .choices = "list|new|select|close", .fallback = "list"},
                {"id", PARAM_TEXT, "The tab to select or close (default for close: the active one)", .max = 100},
                {"url", PARAM_TEXT, "What a new tab loads", .max = 2 << 20}, SCREENSHOT), READY),
    VIEW("browser_read", "Read the active tab: an outline that gives each control a ref, or its text",
         PARAMS({"format", PARAM_TEXT, "What to return", .choices = "outline|text", .fallback = "outline"},
                {"offset", PARAM_INTEGER, "Go on from the next_offset of an answer that was cut", .min = 0,
                 .max = 1 << 30}), READY),
    TOOL("browser_click", "Scroll an element into view and click it", PARAMS(REF, SCREENSHOT), READY),
    TOOL("browser_fill", "Set a field's text, a list's option, or whether a box is checked",
         PARAMS(REF, {"value", PARAM_VALUE, "Text; an option, or a list of them; or true or false", PARAM_REQUIRED,
                      .max = 1 << 20}, SCREENSHOT), READY),
    TOOL("browser_dialog", "Answer the open alert, confirm or prompt",
         PARAMS({"accept", PARAM_BOOL, "True for OK, false for Cancel", PARAM_REQUIRED},
                {"text", PARAM_TEXT, "The answer to a prompt", .max = 65536}, SCREENSHOT), READY),
    TOOL("browser_upload", "Give files of the sandbox to a file input, or to a control that opens a file chooser",
         PARAMS(REF, {"paths", PARAM_TEXT_LIST, "The files; a relative path starts at /workspace", PARAM_REQUIRED,
                      .max = 100}, SCREENSHOT), READY),
    VIEW("browser_downloads", "List the browser's downloads, with their paths in the sandbox", NO_PARAMS, READY),
    TOOL("browser_evaluate", "Evaluate JavaScript in the active tab, awaiting a promise",
         PARAMS({"expression", PARAM_TEXT, "The JavaScript", PARAM_REQUIRED, .max = 1 << 20},
                {"timeout_ms", PARAM_DURATION, "End it after this many milliseconds", .fallback = "30s",
                 .max = 600000}), READY),
    VIEW("browser_console", "Show recent console messages, page errors and failed requests", NO_PARAMS, READY),

    TOOL("shell_exec", "Run a command in a new bash (or sh, if there is none) in the sandbox, and return its output and exit code",
         PARAMS({"command", PARAM_TEXT, "The command line", PARAM_REQUIRED, .max = 100000},
                {"cwd", PARAM_TEXT, "The working directory (default: /workspace)", .max = 4095},
                {"env", PARAM_VARIABLES, "Variables to set", .max = 100000},
                {"stdin", PARAM_DATA, "The command's input", .max = 8 << 20},
                {"timeout_ms", PARAM_DURATION, "End it after this many milliseconds", .fallback = "120s",
                 .max = 3600000}), CA_FILES),
    VIEW("file_read", "Read a file of the sandbox",
         PARAMS(PATH("The file", PARAM_REQUIRED), ENCODING,
                {"offset", PARAM_INTEGER, "The first byte to read, such as the next_offset of an answer that was cut", .min = 0, .max = 1LL << 53},
                {"limit", PARAM_INTEGER, "The most bytes to read (default: as many as fit in a result of 40,000 characters)",
                 .min = 4, .max = 4 << 20}), SET_UP),
    TOOL("file_write", "Create or replace a file in the sandbox, with any missing folders",
         PARAMS(PATH("The file", PARAM_REQUIRED),
                {"content", PARAM_DATA, "What it is to hold", PARAM_REQUIRED, .max = 16 << 20}, ENCODING), SET_UP),
    VIEW("file_list", "List a folder of the sandbox",
         PARAMS(PATH("The folder", 0),
                {"after", PARAM_TEXT, "List only names after this one, such as the next_after of an answer that was cut",
                 .max = 4095}), SET_UP),
    {0},
};
// clang-format on

const struct operation *tool_operation(const char *name, struct error *err)
{
    const struct operation *operation = operation_find(name);
    if (operation && (operation->flags & OP_AGENT))
        return operation;
    fail(err, ERR_NOT_FOUND, "there is no tool \"%.100s\"", name);
    error_hint(err, "`hutch tools` lists them");
    return NULL;
}

int64_t tool_patience_ms(const json_t *arguments)
{
    enum {
        BASE_MS = 10 * 60 * 1000
    }; /* input waits its turn behind other calls */
    return BASE_MS + json_get_integer(arguments, "timeout_ms", 0);
}
