#include "model/operations/operations.h"

#include "lib/base/text.h"
#include "model/network/rule.h"

// clang-format off
#define SANDBOX \
    {"name", PARAM_NAME, "The sandbox", PARAM_REQUIRED | PARAM_POSITIONAL, .placeholder = "NAME", .trust = TRUST_CALLERS}
#define SESSION \
    {"name", PARAM_NAME, "The sandbox to use or create (default: a new one)", PARAM_NOT_IN_FILE, \
     .flag = "session-id", .placeholder = "NAME", .trust = TRUST_CALLERS}
#define VARIABLES \
    {"env", PARAM_VARIABLES, "Set a variable; K alone takes its value from your environment", .letter = 'e', \
     .placeholder = "K=V"}
#define RULE \
    {"rule", PARAM_TEXT, "example.com, *.example.com, **.example.com, 10.0.0.5 or 10.0.0.0/8, each with or without :PORT", \
     PARAM_REQUIRED | PARAM_POSITIONAL, .placeholder = "RULE", .trust = TRUST_CALLERS}
#define IMAGE \
    {"image", PARAM_TEXT, "The image's name", PARAM_REQUIRED | PARAM_POSITIONAL, .placeholder = "NAME"}
#define REPLACE_IMAGE {"force", PARAM_BOOL, "Replace an image that has this name", .letter = 'f', .trust = TRUST_CALLERS}
#define SECRET \
    {"id", PARAM_NAME, "github, anthropic, openai, gemini, or a name of your own", PARAM_REQUIRED | PARAM_POSITIONAL, \
     .placeholder = "ID"}, \
    {"sandbox", PARAM_NAME, "The one sandbox that has it (default: those started with --secret ID)", \
     .placeholder = "NAME"}
#define COMMAND_OPTIONS \
    {"tty", PARAM_BOOL, "Give the command a terminal", .letter = 't'}, \
    {"timeout_ms", PARAM_DURATION, "End the command and all its children after this long", .flag = "timeout", \
     .placeholder = "30s"}, \
    {"cwd", PARAM_TEXT, "The working directory (default: /workspace)", .flag = "workdir", .letter = 'w', \
     .placeholder = "DIR"}, \
    {"user", PARAM_TEXT, "Run as agent (the default) or root", .letter = 'u', .placeholder = "USER"}
#define COMMAND \
    {"argv", PARAM_TEXT_LIST, "The program and its arguments", \
     PARAM_REQUIRED | PARAM_POSITIONAL | PARAM_COMMAND, .placeholder = "CMD"}
#define WHICH_COMMAND \
    {"id", PARAM_TEXT, "The command", .max = 64}, \
    {"pid", PARAM_INTEGER, "Or its process", .min = 0, .max = UINT32_MAX}, \
    {"tag", PARAM_TEXT, "Or its tag", .max = 1024}
#define TERMINAL_SIZE \
    {"rows", PARAM_INTEGER, "The terminal's height", PARAM_HIDDEN, .min = 1, .max = 65535}, \
    {"columns", PARAM_INTEGER, "The terminal's width", PARAM_HIDDEN, .min = 1, .max = 65535}
#define PROFILES_ON \
    {"placement", PARAM_TEXT, "Where the profiles are (default: local)", .flag = "on", .placeholder = "PLACEMENT", \
     .trust = TRUST_LISTED, .form = FORM_PLACEMENT, .remedy = "the operator can allow it: hutch serve --allow-on PLACEMENT"}
#define PROFILE_ID(summary) \
    {"profile_id", PARAM_NAME, summary, .placeholder = "ID", .trust = TRUST_CALLERS, \
     .danger = "opens a browser profile with its logins"}
#define VIDEO {"record_video", PARAM_BOOL, "Record the screen into the artifacts folder, with ffmpeg", .trust = TRUST_ANYONE}
#define SHARED_CONTROL \
    {"shared_control", PARAM_BOOL, "Let viewers, VNC clients and the agent all act at once, with no taking over", \
     .trust = TRUST_CALLERS, .danger = "lets the agent act while a person is at the screen"}
#define BROWSER_OPTIONS \
    {"live", PARAM_BOOL, "Show full Chromium on a display, which a person can watch and take over", .trust = TRUST_ANYONE}, \
    {"url", PARAM_TEXT, "The first page", .placeholder = "URL", .trust = TRUST_ANYONE}, \
    {"size", PARAM_SIZE, "The size of the screen in pixels", .placeholder = "WxH", .fallback = "1280x800", .trust = TRUST_ANYONE}, \
    {"engine", PARAM_TEXT, "The light headless shell (the default, if installed) or full Chromium", \
     .choices = "shell|full", .trust = TRUST_ANYONE}, \
    {"profile_mode", PARAM_TEXT, "Forget cookies and logins at the stop (the default), or keep them", \
     .choices = "ephemeral|persistent", .trust = TRUST_ANYONE}, \
    PROFILE_ID("The persistent profile to use or create; its default engine is full"), \
    VIDEO, \
    SHARED_CONTROL, \
    {"no_downloads", PARAM_BOOL, "Block downloads, whatever a CDP client asks", .trust = TRUST_ANYONE}, \
    {"program", PARAM_TEXT, "The caller's HUTCH_CHROMIUM", PARAM_BYTES | PARAM_HIDDEN}

const struct operation operations[] = {
    {"run", "run", "Run one command in a throwaway sandbox", PARAMS(COMMAND_OPTIONS, COMMAND), OP_CREATES,
     .group = "Sandboxes",
     .details = "The exit status is the command's, or 128+N for signal N, 124 for a timeout, 125 if Hutch\n"
                "failed, 126 if the program cannot be run and 127 if it is missing.\n\n"
                "  hutch run -- uname -a\n"
                "  hutch run --mount .:/workspace:rw --net none -- make test"},
    {"start", "start", "Create a sandbox, or resume a stopped one",
     PARAMS({"name", PARAM_NAME, "Its name (default: a new one)", PARAM_POSITIONAL, .placeholder = "NAME", .trust = TRUST_CALLERS},
            {"file", PARAM_TEXT, "Take options, a screen and apps from a computer file", PARAM_BYTES, .letter = 'f',
             .placeholder = "FILE", .remedy = "the operator can start that sandbox: hutch start -f FILE"}),
     OP_CREATES,
     .details = "Options are fixed when the sandbox is created. Starting a running one changes nothing.\n\n"
                "  hutch start work --mount ~/project:/workspace/project\n"
                "  hutch start -f computer.yaml", .phase = PHASE_CA_BROWSER, .while_paused = true},
    {"exec", "exec", "Run a command in a sandbox",
     PARAMS(SANDBOX, COMMAND_OPTIONS, VARIABLES,
            {"detach", PARAM_BOOL, "Leave it running, with its output in `hutch logs`", .letter = 'd'},
            {"shell", PARAM_BOOL, "The command is the arguments of the sandbox's shell", PARAM_HIDDEN},
            TERMINAL_SIZE, COMMAND),
     .details = "Input, output and signals pass through. The exit status is as for `hutch run`.\n\n"
                "  hutch exec work --timeout 30s -- sh -c 'ls | wc -l'", .phase = PHASE_CA_FILES, .pipelined = true},
    {"shell", "shell", "Open an interactive shell in a sandbox",
     PARAMS(SANDBOX, {"user", PARAM_TEXT, "Run as agent (the default) or root", .letter = 'u', .placeholder = "USER"})},
    {"cp", "cp", "Copy a file or a tree into or out of a sandbox",
     PARAMS({"source", PARAM_TEXT, "A host path, or NAME:PATH", PARAM_BYTES | PARAM_REQUIRED | PARAM_POSITIONAL,
             .placeholder = "SRC"},
            {"destination", PARAM_TEXT, "NAME:PATH, or a host path", PARAM_BYTES | PARAM_REQUIRED | PARAM_POSITIONAL,
             .placeholder = "DST"}),
     .details = "A relative path inside starts at /workspace. SRC/. copies a folder's contents.\n\n"
                "  hutch cp ./data work:\n"
                "  hutch cp work:out/report.pdf ."},
    {"ls", "ls", "List sandboxes", NO_PARAMS},
    {"status", "status", "Show a sandbox, its isolation and its services", PARAMS(SANDBOX),
     .phase = PHASE_GREETED, .while_paused = true},
    {"logs", "logs", "Show the output of services and detached commands",
     PARAMS(SANDBOX,
            {"service", PARAM_TEXT, "Only this service; exec for detached commands", PARAM_POSITIONAL,
             .placeholder = "SERVICE"},
            {"follow", PARAM_BOOL, "Keep printing as more arrives", .letter = 'f'}),
     .phase = PHASE_CONNECTED, .while_paused = true},
    {"pause", "pause", "Halt a sandbox's processes where they are", PARAMS(SANDBOX),
     .details = "They keep their memory. Commands and tools are refused until `hutch resume`.",
     .phase = PHASE_CA_BROWSER, .while_paused = true},
    {"resume", "resume", "Let a paused sandbox run on", PARAMS(SANDBOX), .phase = PHASE_SET_UP, .while_paused = true},
    {"stop", "stop", "End a sandbox's processes and keep its files",
     PARAMS(SANDBOX, {"timeout_ms", PARAM_DURATION, "How long programs and downloads get to finish", .flag = "timeout",
                      .placeholder = "10s", .fallback = "10s", .trust = TRUST_CALLERS},
            {"for_removal", PARAM_BOOL, "Its files are about to be deleted", PARAM_HIDDEN}),
     .details = "It works also when the sandbox hangs, and names what it had to end.",
     .phase = PHASE_ANY, .while_paused = true},
    {"rm", "rm", "Stop sandboxes and delete their files",
     PARAMS(SANDBOX, {"more", PARAM_TEXT_LIST, "More of them", PARAM_POSITIONAL, .placeholder = "NAME", .max = 100000},
            {"force", PARAM_BOOL, "Also when it is damaged or already gone, or holds unfetched work", .letter = 'f', .trust = TRUST_CALLERS})},
    {"prune", "prune", "Delete the sandboxes that Hutch kept, and the artifacts of removed ones",
     PARAMS({"older_than_ms", PARAM_DURATION, "Only those in which nothing has changed for this long",
             .flag = "older-than", .placeholder = "7d"},
            {"yes", PARAM_BOOL, "Delete without asking", .letter = 'y'}),
     .details = "It lists them with their sizes, and asks. Hutch keeps a sandbox that it made by itself, as for\n"
                "`browser start` or `hutch mcp`, if anything was left in it. `hutch start NAME` makes one yours."},

    {"image_build", "image build", "Build an image from this machine's apt sources",
     PARAMS({"kind", PARAM_TEXT, "Tools for a shell; with Chromium; or with Xfce too", PARAM_REQUIRED | PARAM_POSITIONAL,
             .placeholder = "base|browser|desktop", .choices = "base|browser|desktop"},
            {"package", PARAM_TEXT_LIST, "Also install this package", .placeholder = "P", .max = 1024},
            REPLACE_IMAGE),
     .group = "Images"},
    {"image_pull", "image pull", "Fetch an image from a registry",
     PARAMS({"reference", PARAM_TEXT, "REGISTRY/NAME[:TAG][@DIGEST]", PARAM_REQUIRED | PARAM_POSITIONAL,
             .placeholder = "REF"},
            {"force", PARAM_BOOL, "Replace an image of this name that came from elsewhere", .letter = 'f'})},
    {"image_import", "image import", "Add an OCI or `docker save` archive, or a root filesystem tarball",
     PARAMS({"file", PARAM_TEXT, "The archive, or - for stdin", PARAM_BYTES | PARAM_REQUIRED | PARAM_POSITIONAL, .placeholder = "FILE"},
            IMAGE, REPLACE_IMAGE)},
    {"image_export", "image export", "Write an image as an OCI archive",
     PARAMS(IMAGE,
            {"file", PARAM_TEXT, "The archive, or - for stdout", PARAM_BYTES | PARAM_REQUIRED | PARAM_POSITIONAL, .placeholder = "FILE"},
            {"force", PARAM_BOOL, "Replace a file that has this name", .letter = 'f'})},
    {"image_ls", "image ls", "List images and snapshots", NO_PARAMS},
    {"image_rm", "image rm", "Delete an image, and the layers that nothing else uses", PARAMS(IMAGE)},
    {"snapshot", "snapshot", "Make a template of a sandbox's files",
     PARAMS(SANDBOX,
            {"template", PARAM_TEXT, "Its name, for --template", PARAM_REQUIRED | PARAM_POSITIONAL,
             .placeholder = "TEMPLATE", .trust = TRUST_CALLERS},
            REPLACE_IMAGE)},
    {"fork", "fork", "Start a new sandbox with a copy of another's files and options",
     PARAMS(SANDBOX, {"new", PARAM_NAME, "The copy", PARAM_REQUIRED | PARAM_POSITIONAL, .placeholder = "NEW", .trust = TRUST_CALLERS},
            {"lease_ms", PARAM_DURATION, "Give the copy a lease", PARAM_HIDDEN | PARAM_FOR_PROGRAMS, .trust = TRUST_CALLERS})},

    {"browser_start", "browser start", "Start Chromium in a sandbox, and print its CDP URL",
     PARAMS(SESSION, {"for_desktop", PARAM_BOOL, "It is a part of the desktop, not a use of its own", PARAM_HIDDEN},
            BROWSER_OPTIONS),
     OP_CREATES, .group = "Browser",
     .details = "Give cdp_url to Playwright's connectOverCDP or Puppeteer's connect. Programs inside find the\n"
                "same browser at $HUTCH_CDP_URL. Set HUTCH_CHROMIUM to choose the program.\n\n"
                "  hutch browser start --session-id web --url https://example.com", .phase = PHASE_CA_BROWSER},
    {"browser_open", "browser open", "Open a live browser's viewer in your own browser", PARAMS(SANDBOX),
     .details = "It uses $BROWSER or xdg-open, and prints the link."},
    {"browser_list", "browser list", "List the sandboxes that have a browser", NO_PARAMS},
    {"browser_stop", "browser stop", "Stop a browser; a sandbox made for it goes too, if nothing was left there",
     PARAMS(SANDBOX), .phase = PHASE_SET_UP},
    {"profile_ls", "profile ls", "List persistent profiles, and who uses them", PARAMS(PROFILES_ON)},
    {"profile_rm", "profile rm", "Delete a persistent profile, with its cookies and logins",
     PARAMS({"id", PARAM_NAME, "The profile", PARAM_REQUIRED | PARAM_POSITIONAL, .placeholder = "ID", .trust = TRUST_CALLERS}, PROFILES_ON)},
    {"screenshot", "screenshot", "Save a picture of the screen",
     PARAMS(SANDBOX,
            {"output", PARAM_TEXT, "The file to write, or - for stdout", PARAM_BYTES | PARAM_REQUIRED, .letter = 'o',
             .placeholder = "FILE"})},

    {"desktop_start", "desktop start", "Start an Xfce desktop in a sandbox, and print its viewer's URL",
     PARAMS(SESSION,
            {"size", PARAM_SIZE, "The size of the screen in pixels", .placeholder = "WxH", .fallback = "1280x800", .trust = TRUST_ANYONE},
            PROFILE_ID("The persistent profile of the desktop's browser"),
            VIDEO, SHARED_CONTROL,
            {"program", PARAM_TEXT, "The caller's HUTCH_CHROMIUM", PARAM_BYTES | PARAM_HIDDEN}),
     OP_CREATES, .group = "Desktop",
     .details = "It has a browser, a terminal, a file manager and an editor. Commands find the display.\n\n"
                "  hutch desktop start --session-id desk\n"
                "  hutch exec desk --detach -- mousepad notes.txt", .phase = PHASE_CA_BROWSER},
    {"desktop_open", "desktop open", "Open a desktop's viewer in your own browser", PARAMS(SANDBOX),
     .details = "It uses $BROWSER or xdg-open, and prints the link."},
    {"desktop_list", "desktop list", "List the sandboxes that have a desktop", NO_PARAMS},
    {"desktop_stop", "desktop stop", "Stop a desktop, and keep its sandbox and files",
     PARAMS(SANDBOX), .phase = PHASE_SET_UP},
    {"ide_start", "ide start", "Start VS Code in a sandbox, and print its link",
     PARAMS(SESSION,
            {"folder", PARAM_TEXT, "The folder to open, inside", .placeholder = "DIR", .fallback = "/workspace", .trust = TRUST_ANYONE},
            {"program", PARAM_TEXT, "The caller's HUTCH_CODE_SERVER", PARAM_BYTES | PARAM_HIDDEN},
            {"host_program", PARAM_TEXT, "Where the caller finds code-server", PARAM_HIDDEN}),
     OP_CREATES, .group = "IDE and ports",
     .details = "It runs the code-server on PATH, or the one that HUTCH_CODE_SERVER names.\n\n"
                "  hutch ide start --session-id work --mount ~/project:/workspace:rw", .phase = PHASE_CA_FILES},
    {"ide_open", "ide open", "Open an IDE in your own browser", PARAMS(SANDBOX),
     .details = "It uses $BROWSER or xdg-open, and prints the link."},
    {"ide_list", "ide list", "List the sandboxes that have an IDE", NO_PARAMS},
    {"ide_stop", "ide stop", "Stop an IDE, and keep the sandbox and its files", PARAMS(SANDBOX), .phase = PHASE_SET_UP},
    {"port", "port", "Print a link, guarded by a token, to a web server in a sandbox",
     PARAMS(SANDBOX,
            {"port", PARAM_INTEGER, "The server's port, inside", PARAM_REQUIRED | PARAM_POSITIONAL,
             .placeholder = "PORT", .min = 1, .max = 65535, .trust = TRUST_CALLERS}),
     .details = "  hutch exec work --detach -- python3 -m http.server 8000\n"
                "  hutch port work 8000", .phase = PHASE_SET_UP},

    {"net_allow", "net allow", "Let a sandbox connect to a host",
     PARAMS(SANDBOX, RULE, {"public_only", PARAM_BOOL, "The rule opens only public addresses", PARAM_HIDDEN}), .group = "Network",
     .details = "* is one label of a name, and ** any number. A private address takes a rule without a wildcard.\n\n"
                "  hutch net allow work '**.github.com:443'", .phase = PHASE_GREETED, .while_paused = true},
    {"net_deny", "net deny", "Refuse a host, whatever allows it, and cut its connections", PARAMS(SANDBOX, RULE),
     .phase = PHASE_ANY, .while_paused = true},
    {"net_rm", "net rm", "Remove a rule", PARAMS(SANDBOX, RULE), .phase = PHASE_ANY, .while_paused = true},
    {"net_ls", "net ls", "List a sandbox's rules", PARAMS(SANDBOX)},
    {"net_log", "net log", "Show each connection that was allowed or denied",
     PARAMS(SANDBOX, {"follow", PARAM_BOOL, "Keep printing as connections end; with --json, an object a line", .letter = 'f'}),
     .phase = PHASE_GREETED, .while_paused = true},
    {"secret_set", "secret set", "Store or rotate a token that sandboxes can use but not read",
     PARAMS(SECRET,
            {"host", PARAM_TEXT_LIST, "A host that may receive it", .placeholder = "HOST[:PORT]", .max = 64},
            {"env", PARAM_TEXT, "The variable that holds its placeholder inside", .placeholder = "VAR", .max = 256},
            {"header", PARAM_TEXT, "The header that carries it (default: Authorization)", .placeholder = "NAME",
             .max = 256}),
     .details = "The value comes from stdin, or from a hidden prompt. Options that you leave out stay as they were.\n\n"
                "  gh auth token | hutch secret set github --sandbox work\n"
                "  hutch secret set shop --host api.shop.example --env SHOP_KEY --header X-Api-Key"},
    {"secret_ls", "secret ls", "List secrets, without their values", NO_PARAMS},
    {"secret_rm", "secret rm", "Delete a secret, also for running sandboxes", PARAMS(SECRET)},

    {"repo_setup", "repo setup", "Give this checkout a sandbox for a coding agent",
     PARAMS({"agent", PARAM_TEXT, "codex, claude, gemini, opencode or shell (default: $HUTCH_AGENT, or codex)",
             .placeholder = "NAME"},
            {"clone", PARAM_BOOL, "Give it a private clone (the default, unless HUTCH_MODE=direct)"},
            {"direct", PARAM_BOOL, "Mount this working tree read-write, .git included"},
            {"stock_template", PARAM_BOOL, "Use the host template, whatever HUTCH_TEMPLATE says"},
            {"aws_profile", PARAM_TEXT_LIST, "Let it use this profile of the host's AWS CLI", .placeholder = "NAME",
             .max = 64},
            {"replace", PARAM_BOOL, "Make a new sandbox with the options and the home of the one that exists"},
            {"unset", PARAM_TEXT_LIST, "With --replace: leave out an option, one of its values, or home",
             .placeholder = "OPTION[=VALUE]", .max = 256},
            {"force", PARAM_BOOL, "With --replace: also if that loses work"},
            {"no_token", PARAM_BOOL, "Do not ask for a GitHub token"}),
     OP_CREATES, .group = "Repositories",
     .details = "The repository is the one that the remote `origin` names. Repeating it reuses the sandbox.\n\n"
                "  hutch repo setup --agent claude --aws-profile dev-readonly\n"
                "  hutch repo run"},
    {"repo_run", "repo run", "Run the agent in this checkout's sandbox",
     PARAMS({"argv", PARAM_TEXT_LIST, "The agent's arguments", PARAM_POSITIONAL | PARAM_COMMAND, .placeholder = "ARGS"}),
     .details = "It starts the sandbox if need be. The exit status is as for `hutch run`.\n\n"
                "  hutch repo run\n"
                "  hutch repo run -- exec 'Fix the failing test'"},
    {"repo_token", "repo token", "Give this checkout's sandbox a new GitHub token, for this repository alone", NO_PARAMS,
     .details = "It opens GitHub's form for a fine-grained token that lasts $HUTCH_TOKEN_DAYS days (default: 30), and\n"
                "reads the token from a hidden prompt or a pipe. The token never enters the sandbox."},
    {"repo_refresh", "repo refresh", "Renew the AWS credentials now, and show when each expires", NO_PARAMS},
    {"repo_status", "repo status", "Show this checkout's sandbox, what it may use, and unfetched work", NO_PARAMS},
    {"repo_serve", "repo serve", "Serve a sandbox's branches to git; `git fetch sandbox-NAME` runs this",
     PARAMS(SANDBOX)},
    {"repo_remove", "repo remove", "Delete this checkout's sandbox, remote, token and settings",
     PARAMS({"force", PARAM_BOOL, "Also if that loses files or commits that only the sandbox has", .letter = 'f'})},

    {"tools", "tools", "List the tools that an agent has, with their parameters",
     PARAMS({"name", PARAM_NAME, "A sandbox; all have the same tools", PARAM_POSITIONAL, .placeholder = "NAME", .trust = TRUST_CALLERS}),
     .group = "Agents"},
    {"mcp", "mcp", "Serve the tools to an MCP client, over stdin and stdout",
     PARAMS({"name", PARAM_NAME, "The sandbox to use, create or resume (default: a new one)", PARAM_POSITIONAL,
             .placeholder = "NAME"},
            BROWSER_OPTIONS),
     OP_CREATES,
     .details = "The sandbox and its browser start when a tool first needs them. When the client goes, a named\n"
                "sandbox is left running. A new one is stopped and kept, or removed if nothing was left in it.\n\n"
                "  claude mcp add hutch -- hutch mcp\n"
                "  claude mcp add hutch -- hutch mcp work --mount ~/project:/workspace:rw"},
    {"control", "control", "Show or set who drives the screen and the browser",
     PARAMS(SANDBOX, {"who", PARAM_TEXT, "Who gets control", PARAM_POSITIONAL, .placeholder = "human|agent",
                      .choices = "human|agent", .trust = TRUST_CALLERS}),
     .details = "While a person has control, the screen and browser tools answer human_has_control and CDP clients\n"
                "are refused. `human` gives it to the VNC clients on display_url; a viewer has its own buttons.",
     .phase = PHASE_SET_UP, .while_paused = true},
    {"call", "call", "Call one tool, and print its result as JSON",
     PARAMS(SANDBOX,
            {"tool", PARAM_TEXT, "One of `hutch tools`", PARAM_REQUIRED | PARAM_POSITIONAL, .placeholder = "TOOL"},
            {"arguments", PARAM_TEXT, "An object, or - to read it from stdin", PARAM_POSITIONAL, .placeholder = "JSON"}),
     .details = "  hutch call web browser_navigate '{\"url\": \"https://example.com\"}'\n"
                "  hutch call web browser_read"},
    {"probe", "probe", "Check that the screen, pointer and keyboard tools work on a computer", PARAMS(SANDBOX),
     .details = "It opens a test page in a new tab of the sandbox's browser, and closes it afterwards."},

    {"serve", "serve", "Serve sandboxes over HTTP: REST, MCP, the E2B API and a dashboard",
     PARAMS({"listen", PARAM_TEXT, "Where to listen", .placeholder = "ADDRESS:PORT", .fallback = "127.0.0.1:7800"},
            {"tls_cert", PARAM_TEXT, "Serve HTTPS with this certificate chain (PEM)", .placeholder = "FILE"},
            {"tls_key", PARAM_TEXT, "Its private key (default: in the same file)", .placeholder = "FILE"},
            {"behind_tls_proxy", PARAM_BOOL, "A proxy does TLS, so plain HTTP may listen beyond loopback"},
            {"allow_mount", PARAM_TEXT_LIST, "Let callers mount this folder; read-only unless :rw",
             .placeholder = "DIR[:rw]", .max = 256},
            {"allow_secret", PARAM_TEXT_LIST, "Let callers use this secret", .placeholder = "ID", .max = 256},
            {"allow_host_port", PARAM_TEXT_LIST, "Let callers reach this port of the host", .placeholder = "PORT",
             .max = 256},
            {"allow_placement", PARAM_TEXT_LIST, "Let callers choose this placement", .flag = "allow-on",
             .placeholder = "PLACEMENT", .max = 256},
            {"allow_private", PARAM_BOOL, "Let callers reach private addresses and the host, and pin names"},
            {"pool", PARAM_TEXT_LIST, "Keep N of a kind started ahead: browser, live-browser or desktop",
             .placeholder = "KIND=N", .max = 16},
            {"max_sandboxes", PARAM_INTEGER, "Make no sandbox while there are this many", .placeholder = "N",
             .fallback = "256", .min = 1, .max = 100000},
            {"max_connections", PARAM_INTEGER, "The most connections at once", .placeholder = "N", .fallback = "1024",
             .min = 1, .max = 100000},
            {"private", PARAM_BOOL, "Serve the program that started it, on a unix socket, until stdin ends"}),
     OP_CREATES, .group = "Programs",
     .details = "The key is $HUTCH_API_KEY, or else one that it makes and stores. The options of a sandbox apply to\n"
                "all that it makes, but for two: --public-url is the server's own address, and --trust lets callers\n"
                "do all that you can.\n\n"
                "  hutch serve --memory 2G --allow-secret openai"},

    {"doctor", "doctor", "Check that this machine can run sandboxes, and say how to fix it", NO_PARAMS,
     .group = "Set-up"},

    {"renew", NULL, "Extend a sandbox's lease",
     PARAMS(SANDBOX, {"lease_ms", PARAM_DURATION, "How long from now (default: as at its creation)", .trust = TRUST_CALLERS},
            {"suspend", PARAM_BOOL, "Let it stay until the next `renew`", .trust = TRUST_CALLERS}), .phase = PHASE_ANY, .while_paused = true},
    {"lease_end", NULL, "End a sandbox's lease now, and wait for the outcome", PARAMS(SANDBOX)},
    {"net_set", NULL, "Replace the allow and deny rules in one step",
     PARAMS(SANDBOX, {"allow", PARAM_TEXT_LIST, "All that is allowed", .max = RULES_MAX, .trust = TRUST_CALLERS},
            {"deny", PARAM_TEXT_LIST, "All that is denied", .max = RULES_MAX, .trust = TRUST_CALLERS},
            {"public_only", PARAM_BOOL, "New allow rules open only public addresses"}),
     .phase = PHASE_ANY, .while_paused = true},
    {"command_start", NULL, "Run a command that outlives this connection",
     PARAMS(COMMAND_OPTIONS, VARIABLES, TERMINAL_SIZE, COMMAND,
            {"shell", PARAM_BOOL, "The command is the arguments of the sandbox's shell"},
            {"stdin", PARAM_BOOL, "Keep its input open"},
            {"detach", PARAM_BOOL, "Let it go on if this call is cancelled"},
            {"tag", PARAM_TEXT, "A name to find it by", .max = 1024}), .phase = PHASE_CA_FILES, .pipelined = true},
    {"command_attach", NULL, "Follow a command's output from now on", PARAMS(WHICH_COMMAND),
     .phase = PHASE_SET_UP, .while_paused = true},
    {"command_input", NULL, "Give a command what arrives on the main lane",
     PARAMS(WHICH_COMMAND, {"end", PARAM_BOOL, "Then close its input"}), .phase = PHASE_SET_UP},
    {"command_control", NULL, "Signal a command, or resize its terminal",
     PARAMS(WHICH_COMMAND, TERMINAL_SIZE, {"signal", PARAM_INTEGER, "The signal's number", .min = 1, .max = 64}),
     .phase = PHASE_SET_UP},
    {"command_list", NULL, "List the commands that command_start began", NO_PARAMS,
     .phase = PHASE_SET_UP, .while_paused = true},
    {"gateway", NULL, "Serve the main lane as a connection to the gateway",
     PARAMS({"handle", PARAM_TEXT, "What the server's links call this sandbox"},
            {"https_host", PARAM_TEXT, "Where clients reach the server, if they use TLS"}),
     .phase = PHASE_GREETED, .while_paused = true},
    {"spare_hold", NULL, "Keep a spare for as long as this call is open", NO_PARAMS, .phase = PHASE_SET_UP},
    {"spare_claim", NULL, "Turn a spare into an ordinary sandbox, once",
     PARAMS({"lease_ms", PARAM_DURATION, "Its lease (default: none)"},
            {"keep_work", PARAM_BOOL, "As for a new sandbox"},
            {"labels", PARAM_VARIABLES, "Its labels", .max = 64 << 10}), .phase = PHASE_SET_UP},
    {"release", NULL, "List what was left in a sandbox, and stop it if that is nothing",
     PARAMS({"by_others", PARAM_BOOL, "Count nothing if only its starter has used it"}),
     .phase = PHASE_SET_UP, .while_paused = true},
    {"claim", NULL, "Make a kept sandbox one that stays", NO_PARAMS, .phase = PHASE_ANY, .while_paused = true},
    {"ping", NULL, "Answer at once", NO_PARAMS, .phase = PHASE_ANY, .while_paused = true},
    {"apps_continue", NULL, "Start the apps of a computer file, unless that has been done", NO_PARAMS,
     .phase = PHASE_CA_BROWSER},
    {"secrets_changed", NULL, "Read the sandbox's secrets again", NO_PARAMS,
     .phase = PHASE_GREETED, .while_paused = true},
    {"file_put", NULL, "Replace a file with all that arrives on the main lane", NULL, .phase = PHASE_SET_UP},
    {"file_get", NULL, "Send a whole file on the main lane", NULL, .phase = PHASE_SET_UP},
    {"dial", NULL, "Connect the main lane to a port inside", NULL, .phase = PHASE_SET_UP},
    {"file_stat", NULL, "Describe a file", NULL, .phase = PHASE_SET_UP},
    {"file_rename", NULL, "Move a file or tree", NULL, .phase = PHASE_SET_UP},
    {"file_remove", NULL, "Delete a file or tree", NULL, .phase = PHASE_SET_UP},
    {"folder_make", NULL, "Create a folder and its parents", NULL, .phase = PHASE_SET_UP},
    {"folder_walk", NULL, "Describe what a folder holds", NULL, .phase = PHASE_SET_UP},
    {"folder_watch", NULL, "Send a folder's changes on the main lane", NULL, .phase = PHASE_SET_UP},
    {"watcher_create", NULL, "Begin to keep a folder's changes", NULL, .phase = PHASE_SET_UP},
    {"watcher_take", NULL, "Hand over the changes so far", NULL, .phase = PHASE_SET_UP, .while_paused = true},
    {"watcher_remove", NULL, "Stop keeping them", NULL, .phase = PHASE_SET_UP, .while_paused = true},
    {"tree_put", NULL, "Write the file or tree that arrives on the main lane", NULL,
     .phase = PHASE_SET_UP, .pipelined = true},
    {"tree_get", NULL, "Send a file or tree on the main lane", NULL, .phase = PHASE_SET_UP, .pipelined = true},
    {0},
};
// clang-format on

const struct operation *operation_find(const char *name)
{
    static const struct operation *const tables[] = {operations, tools};
    FOR_EACH(table, tables)
        for (const struct operation *operation = *table; operation->name; operation++)
            if (streq(operation->name, name))
                return operation;
    return NULL;
}
