/* --on ssh://[USER@]HOST[:PORT], through the system's ssh and the user's own configuration. */
#include "host/placement/transport.h"
#include "lib/base/text.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    SETTINGS_MS = 5000,
    SETTINGS_MAX = 1 << 20,
};

/*
 * No prompt, no terminal and no forwarding. It may use a ControlMaster but never becomes one, as hanging up
 * would then end the user's other sessions.
 */
#define FIXED_OPTIONS                                                                                      \
    "-T", "-a", "-x", "-oBatchMode=yes", "-oClearAllForwardings=yes", "-oTunnel=no", "-oControlMaster=no", \
        "-oPermitLocalCommand=no", "-oRemoteCommand=none"

/*
 * Options for when `ssh -G` shows that line. Always giving them would override the user's own timeouts, and
 * the later ones are unknown to some versions.
 */
static const struct {
    const char *line, *option;
} adjustments[] = {
    {"\nconnecttimeout none\n", "-oConnectTimeout=15"},
    {"\nserveraliveinterval 0\n", "-oServerAliveInterval=15"},
    {"\ngssapidelegatecredentials yes\n", "-oGSSAPIDelegateCredentials=no"},
    {"\nsessiontype none\n", "-oSessionType=default"},
    {"\nstdinnull yes\n", "-oStdinNull=no"},
    {"\nforkafterauthentication yes\n", "-oForkAfterAuthentication=no"},
};

static const struct {
    const char *said, *hint;
} remedies[] = {
    {"has changed and you have requested strict", "its host key has changed: find out why, with"},
    {"Host key verification failed", "check its host key and accept it, by connecting once with"},
    {"Permission denied (",
     "Hutch cannot ask for a password: add a key with ssh-add, or hold a ControlMaster "
     "connection open. Try"},
    {"Could not resolve hostname", "check the name and your ssh configuration, with"},
};

/* ssh puts the user and the host into the shell commands of ProxyCommand and Match. */
static bool is_plain(const char *word, const char *allowed)
{
    return *word && *word != '-' && !word[strspn(word, allowed)];
}

/* The address as arguments of ssh, or NULL if it is not valid. */
static char **destination(const struct site *site)
{
    AUTO_FREE char *text = xstrdup(site_address(site));
    char *at = strrchr(text, '@'), *rest = at ? at + 1 : text;
    if (at)
        *at = '\0';
    bool is_bracketed = *rest == '[';
    const char *host = rest + is_bracketed;
    rest += strcspn(rest, is_bracketed ? "]" : ":");
    if (is_bracketed && !*rest)
        return NULL;
    if (is_bracketed)
        *rest++ = '\0';
    int64_t number;
    if (*rest && (*rest != ':' || parse_integer(rest + 1, 1, UINT16_MAX, &number, IGNORE_ERROR) < 0))
        return NULL;
    AUTO_FREE char *user = at ? xasprintf("-l%s", text) : NULL;
    AUTO_FREE char *port = *rest ? xasprintf("-p%s", rest + 1) : NULL;
    *rest = '\0';
    if (!is_plain(host, ALPHANUMERIC "._-+:%") || (user && !is_plain(text, ALPHANUMERIC "._-+:@")))
        return NULL;
    return strv_join(user ? ARGV(user, port) : ARGV(port), ARGV("--", host));
}

static int check(const struct site *site, struct error *err)
{
    AUTO_STRV char **target = destination(site);
    if (!target) {
        fail(err, ERR_INVALID_ARGUMENT, "\"%.200s\" is not [USER@]HOST[:PORT]", site_address(site));
        return error_hint(err, "write it like ssh://me@server.example.com, or ssh://[2001:db8::1]:2222");
    }
    return transport_needs("ssh", ERR_UNAVAILABLE, "sudo apt-get install openssh-client", err);
}

/* If ssh cannot show its settings, the real command fails too, and tells why. */
static char **options(const char *const *target)
{
    AUTO_STRV char **query = strv_join(ARGV("ssh", "-G"), target);
    AUTO_RESULT struct process_result settings = {0};
    process_run(&(struct process){(const char *const *)query, .own_group = true}, SETTINGS_MS, SETTINGS_MAX,
                &settings, IGNORE_ERROR);
    AUTO_JSON json_t *words = json_from_strv((char *const *)ARGV("ssh", FIXED_OPTIONS));
    FOR_EACH(adjustment, adjustments)
        if (strstr(buf_text(&settings.output), adjustment->line))
            json_array_append_new(words, json_string(adjustment->option));
    AUTO_STRV char **chosen = json_to_strv(words);
    return strv_join((const char *const *)chosen, target);
}

/*
 * The login shell gets one line, and sh, csh and fish agree on little but single quotes around plain text.
 * So the real command travels as a format for printf, with all else in octal.
 */
static char *login_line(const char *const *argv)
{
    AUTO_BUF struct buf words = {0}, format = {0};
    for (; *argv; argv++)
        shell_append_word(&words, *argv);
    for (const unsigned char *c = (const unsigned char *)buf_text(&words); *c; c++)
        buf_printf(&format, *c < ' ' || *c > '~' || strchr("'\\!%", *c) ? "\\%03o" : "%c", *c);
    return xasprintf("exec /bin/sh -c 'eval \"$(printf \"$0\")\"' 'exec %s'", buf_text(&format));
}

static char **command(const struct site *site, const char *const *argv)
{
    AUTO_STRV char **target = destination(site);
    AUTO_STRV char **prefix = options((const char *const *)target);
    AUTO_FREE char *line = login_line(argv);
    return strv_join((const char *const *)prefix, ARGV(line));
}

/* Only the guest's own answer can show that a sandbox has stopped or gone. */
static enum fate explain(const struct site *site, int64_t timeout_ms, struct error *why)
{
    char *kept = why->message; /* ssh ends its lines with CRLF */
    for (const char *c = why->message; *c; c++)
        if (*c != '\r')
            *kept++ = *c;
    *kept = '\0';
    const char *hint = "see whether you can log in, with";
    FOR_EACH(remedy, remedies) {
        if (strstr(why->message, remedy->said)) {
            hint = remedy->hint;
            break;
        }
    }
    error_hint(why, "%s: ssh ssh://%s", hint, site_address(site));
    return FATE_UNREACHABLE;
}

const struct transport ssh_transport = {.check = check, .command = command, .explain = explain};
