#include "secrets/extra_cas.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

enum {
    BUNDLE_MAX = 2 << 20,
    CHOSEN_MAX = 64 << 10, /* a larger file is taken for a copy of the system's bundle, with additions */
    LINE_LENGTH = 64,
};

static const char *const system_bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                             "/etc/pki/tls/certs/ca-bundle.crt"};
static const char *const system_folders[] = {"/etc/ssl/certs", "/etc/pki/tls/certs", "/usr/lib/ssl/certs"};
static const char *const file_variables[] = {
    "SSL_CERT_FILE",  "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO", "AWS_CA_BUNDLE",       "PIP_CERT",
};

/* Reads base64 and white space, and returns where they end. */
static const char *rewrap(const char *at, const char *end, struct buf *out)
{
    size_t count = 0;
    for (; at < end; at++) {
        if (isspace((unsigned char)*at))
            continue;
        if (!isalnum((unsigned char)*at) && *at != '+' && *at != '/' && *at != '=')
            break;
        if (count++ % LINE_LENGTH == 0)
            buf_append_text(out, "\n");
        buf_append(out, at, 1);
    }
    return at;
}

void pem_add_certificates(const char *text, size_t length, const char *known, struct buf *out)
{
    const char *end = text + length;
    while ((text = memmem(text, (size_t)(end - text), BEGIN, strlen(BEGIN)))) {
        AUTO_BUF struct buf body = {0};
        text = rewrap(text + strlen(BEGIN), end, &body);
        bool whole =
            body.length > 0 && (size_t)(end - text) >= strlen(END) && !memcmp(text, END, strlen(END));
        if (whole && !strstr(known, body.data) && !strstr(buf_text(out), body.data))
            buf_printf(out, BEGIN "%s\n" END "\n", body.data);
    }
}

void cas_of_system(struct buf *out)
{
    struct error ignored;
    FOR_EACH(path, system_bundles) {
        if (file_read(AT_FDCWD, *path, BUNDLE_MAX, out, &ignored) == 0) {
            buf_append_text(out, "\n");
            return;
        }
    }
}

const char *cas_system_bundle_in(const char *variable)
{
    FOR_EACH(bundle, system_bundles)
        if (streq(*bundle, getenv(variable) ?: ""))
            return *bundle;
    return NULL;
}

static bool is_system_folder(const char *path)
{
    FOR_EACH(folder, system_folders)
        if (streq(*folder, path))
            return true;
    return false;
}

/* The keeper has left the folder in which the user started it. */
static char *absolute(const char *path)
{
    return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", getenv("PWD") ?: "", path);
}

/* A CA that the user picked out counts even if the system has it too, as Node and Chromium do not look there.
 */
static void add_file(const char *path, bool picked, struct buf *system, struct buf *out)
{
    AUTO_BUF struct buf text = {0};
    struct error err;
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return;
    if (out->length > BUNDLE_MAX) {
        log_line("the extra CAs exceed %d bytes, so %s is left out", BUNDLE_MAX, path);
    } else if (file_read(AT_FDCWD, path, BUNDLE_MAX, &text, &err) < 0) {
        log_line("extra CAs: %s", err.message);
    } else if (picked && text.length <= CHOSEN_MAX) {
        pem_add_certificates(buf_text(&text), text.length, "", out);
    } else {
        if (system->length == 0)
            cas_of_system(system);
        pem_add_certificates(buf_text(&text), text.length, buf_text(system), out);
    }
}

/* OpenSSL trusts only the files that are named by their subject's hash. */
static void add_folder(const char *folder, struct buf *system, struct buf *out)
{
    AUTO_FREE char *pattern = xasprintf("%s/????????.[0-9]", folder);
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_file(found.gl_pathv[i], false, system, out);
    globfree(&found);
}

void cas_of_user(struct buf *out)
{
    AUTO_BUF struct buf system = {0};
    FOR_EACH(variable, file_variables) {
        const char *named = getenv(*variable);
        AUTO_FREE char *path = named && *named && !cas_system_bundle_in(*variable) ? absolute(named) : NULL;
        if (path)
            add_file(path, true, &system, out);
    }
    AUTO_FREE char *folders = xstrdup(getenv("SSL_CERT_DIR") ?: "");
    char *rest = folders;
    for (const char *named; (named = strsep(&rest, ":"));) {
        AUTO_FREE char *folder = *named && !is_system_folder(named) ? absolute(named) : NULL;
        if (folder)
            add_folder(folder, &system, out);
    }
}
