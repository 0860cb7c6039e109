#include "host/secret_store/extra_cas.h"

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

enum {
    BUNDLE_MAX = 2 << 20,
    CHOSEN_MAX = 64 << 10, /* a larger file is taken for a copy of the system's bundle, with additions */
    LINE_LENGTH = 64,
};

static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Arch, Alpine, Gentoo, NixOS */
    "/etc/pki/tls/certs/ca-bundle.crt",                  /* RHEL, older Fedora */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL */
    "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    "/var/lib/ca-certificates/ca-bundle.pem",            /* SUSE */
    "/etc/ca-certificates/extracted/tls-ca-bundle.pem",  /* Arch */
    "/etc/pki/tls/cacert.pem",                           /* OpenELEC */
    "/etc/ssl/cert.pem",                                 /* Alpine, Void */
};
static const char *const system_folders[] = {"/etc/ssl/certs", "/etc/pki/tls/certs", "/usr/lib/ssl/certs",
                                             NULL};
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

/* The first that is there. */
static const char *system_bundle(struct stat *info)
{
    FOR_EACH(path, system_bundles)
        if (stat(*path, info) == 0 && S_ISREG(info->st_mode) && info->st_size > 0 && access(*path, R_OK) == 0)
            return *path;
    return NULL;
}

/* OpenSSL trusts only the files that are named by their subject's hash. */
static glob_t hashed_files(const char *folder)
{
    AUTO_FREE char *pattern = xasprintf("%s/????????.[0-9]", folder);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    return found;
}

static void append_system_file(const char *path, struct buf *out)
{
    struct error err;
    if (file_read(AT_FDCWD, path, BUNDLE_MAX, out, &err) < 0)
        log_line("the system's CAs: %s", err.message);
    buf_append_text(out, "\n");
}

void cas_of_system(struct buf *out)
{
    struct stat info;
    const char *bundle = system_bundle(&info);
    size_t before = out->length;
    if (bundle)
        append_system_file(bundle, out);
    FOR_EACH_STRING(folder, system_folders) {
        if (out->length > before)
            return;
        glob_t found = hashed_files(*folder);
        for (size_t i = 0; i < found.gl_pathc && out->length - before < BUNDLE_MAX; i++)
            append_system_file(found.gl_pathv[i], out);
        globfree(&found);
    }
}

static void add_pem_file(const char *path, struct buf *out)
{
    AUTO_BUF struct buf text = {0};
    if (out->length < BUNDLE_MAX && file_read(AT_FDCWD, path, BUNDLE_MAX, &text, IGNORE_ERROR) == 0)
        pem_add_certificates(buf_text(&text), text.length, "", out);
}

void cas_for_servers(struct buf *out)
{
    add_pem_file(getenv("SSL_CERT_FILE") ?: system_bundle(&(struct stat){0}) ?: "", out);
    AUTO_FREE char *folders = xasprintf("%s:%s", system_folders[0], system_folders[1]);
    AUTO_FREE char *chosen = xstrdup(getenv("SSL_CERT_DIR") ?: folders);
    for (char *rest = chosen, *folder; (folder = strsep(&rest, ":"));) {
        glob_t found = hashed_files(folder);
        for (size_t i = 0; i < found.gl_pathc; i++)
            add_pem_file(found.gl_pathv[i], out);
        globfree(&found);
    }
}

const char *cas_system_bundle_in(const char *variable)
{
    struct stat named, used;
    FOR_EACH(bundle, system_bundles)
        if (streq(*bundle, getenv(variable) ?: "") && stat(*bundle, &named) == 0 && system_bundle(&used) &&
            named.st_dev == used.st_dev && named.st_ino == used.st_ino)
            return *bundle;
    return NULL;
}

/* The monitor has left the folder in which the user started it. */
static char *absolute(const char *path)
{
    return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", getenv("PWD") ?: "", path);
}

/* A CA that the user picked out counts even if the system has it too, as Node and Chromium do not look there.
 */
static int add_file(const char *path, bool picked, struct buf *system, struct buf *out, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    struct stat info;
    /* What is not there holds no CA, for the host's own programs either. */
    if (stat(path, &info) == 0 ? !S_ISREG(info.st_mode) : errno == ENOENT || errno == ENOTDIR)
        return 0;
    if (file_read(AT_FDCWD, path, BUNDLE_MAX, &text, err) < 0)
        return -1;
    bool is_chosen = picked && text.length <= CHOSEN_MAX;
    if (!is_chosen && system->length == 0)
        cas_of_system(system);
    size_t before = out->length;
    pem_add_certificates(buf_text(&text), text.length, is_chosen ? "" : buf_text(system), out);
    if (out->length <= BUNDLE_MAX)
        return 0;
    buf_truncate(out, before);
    return fail(err, ERR_TOO_LARGE, "with %s, the extra CAs are larger than %d bytes", path, BUNDLE_MAX);
}

/* requests and pip take a folder in place of a file. */
static int add_named(const char *variable, const char *named, struct buf *system, struct buf *out,
                     struct error *err)
{
    if (!*named || strv_has(system_folders, named))
        return 0;
    AUTO_FREE char *path = absolute(named);
    struct stat info;
    int status = add_file(path, true, system, out, err);
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) {
        if (access(path, R_OK | X_OK) < 0)
            status = fail_errno(err, "cannot list %s", path);
        glob_t found = hashed_files(path);
        for (size_t i = 0; i < found.gl_pathc; i++)
            status |= add_file(found.gl_pathv[i], false, system, out, err);
        globfree(&found);
    }
    if (status == 0)
        return 0;
    error_prefix(err, "the CAs in %s cannot be used", variable);
    return error_hint(err, "let %s name readable PEM of at most 2 MiB, or unset it for this command",
                      variable);
}

int cas_read_of_user(struct buf *out, struct error *err)
{
    AUTO_BUF struct buf system = {0};
    int status = 0;
    FOR_EACH(variable, file_variables)
        if (!cas_system_bundle_in(*variable))
            status |= add_named(*variable, getenv(*variable) ?: "", &system, out, err);
    AUTO_FREE char *folders = xstrdup(getenv("SSL_CERT_DIR") ?: "");
    for (char *rest = folders, *named; (named = strsep(&rest, ":"));)
        status |= add_named("SSL_CERT_DIR", named, &system, out, err);
    return status;
}
