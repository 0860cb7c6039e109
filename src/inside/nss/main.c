/*
 * hutch-nss FILE runs inside a sandbox, and makes the PEM certificates in FILE the CAs that Hutch has added
 * to the user's NSS database, which is the one place where every Chromium looks for more. NSS comes with
 * Chromium, and Hutch builds and runs without either, so the few calls are looked up at run time.
 */
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"
#define NICKNAME "Hutch CA "
#define RECORD "hutch-cas.pem" /* beside the database: what was last added to it */

enum {
    FILE_MAX = 8 << 20
};

/* NSS's CERTCertTrust. */
struct trust {
    unsigned ssl, email, object_signing;
};

/* Those that return an int give 0 for success, but for the question. */
static struct {
    int (*NSS_InitReadWrite)(const char *folder);
    int (*NSS_Shutdown)(void);
    void *(*PK11_GetInternalKeySlot)(void);
    int (*PK11_NeedUserInit)(void *slot);
    int (*PK11_InitPin)(void *slot, const char *officer_password, const char *password);
    void (*PK11_FreeSlot)(void *slot);
    int (*PK11_ImportCert)(void *slot, void *certificate, unsigned long key, const char *nickname, int trust);
    void *(*PK11_FindCertFromNickname)(const char *nickname, void *window);
    int (*SEC_DeletePermCertificate)(void *certificate);
    void *(*CERT_DecodeCertFromPackage)(char *text, int length);
    void *(*CERT_GetDefaultCertDB)(void);
    int (*CERT_DecodeTrustString)(struct trust *trust, const char *text);
    int (*CERT_ChangeCertTrust)(void *database, void *certificate, struct trust *trust);
    void (*CERT_DestroyCertificate)(void *certificate);
} nss;

static bool load_nss(void)
{
    void *library = dlopen("libsmime3.so", RTLD_NOW); /* which needs libnss3.so */
#define FIND(name) (nss.name = (__typeof__(nss.name))dlsym(library, #name))
    return library && FIND(NSS_InitReadWrite) && FIND(NSS_Shutdown) && FIND(PK11_GetInternalKeySlot) &&
           FIND(PK11_NeedUserInit) && FIND(PK11_InitPin) && FIND(PK11_FreeSlot) && FIND(PK11_ImportCert) &&
           FIND(PK11_FindCertFromNickname) && FIND(SEC_DeletePermCertificate) &&
           FIND(CERT_DecodeCertFromPackage) && FIND(CERT_GetDefaultCertDB) && FIND(CERT_DecodeTrustString) &&
           FIND(CERT_ChangeCertTrust) && FIND(CERT_DestroyCertificate);
}

/* Every Chromium uses the old place if it exists. Recent ones otherwise make the new one. */
static char *database_folder(void)
{
    const char *home = getenv("HOME") ?: "";
    AUTO_FREE char *old = xasprintf("%s/.pki/nssdb", home);
    AUTO_FREE char *new = xasprintf("%s/.local/share/pki/nssdb", home);
    return access(old, F_OK) < 0 && access(new, F_OK) == 0 ? TAKE(new) : TAKE(old);
}

/* Certificates with one subject share a nickname, so numbers may be missing. */
static void forget_earlier(void)
{
    enum {
        GAP_MAX = 8
    };
    for (int number = 0, gap = 0; gap < GAP_MAX;) {
        AUTO_FREE char *nickname = xasprintf(NICKNAME "%d", number);
        void *certificate = nss.PK11_FindCertFromNickname(nickname, NULL);
        bool deleted = certificate && nss.SEC_DeletePermCertificate(certificate) == 0;
        if (certificate)
            nss.CERT_DestroyCertificate(certificate);
        gap = deleted ? 0 : gap + 1;
        number += !deleted;
    }
}

static bool add(void *slot, char *text, int length, int number)
{
    AUTO_FREE char *nickname = xasprintf(NICKNAME "%d", number);
    void *certificate = nss.CERT_DecodeCertFromPackage(text, length);
    if (!certificate)
        return false;
    struct trust trust;
    bool added = nss.CERT_DecodeTrustString(&trust, "C,,") == 0 &&
                 nss.PK11_ImportCert(slot, certificate, 0, nickname, false) == 0 &&
                 nss.CERT_ChangeCertTrust(nss.CERT_GetDefaultCertDB(), certificate, &trust) == 0;
    nss.CERT_DestroyCertificate(certificate);
    return added;
}

static int import(const char *folder, const struct buf *text, struct error *err)
{
    AUTO_FREE char *database = xasprintf("sql:%s", folder);
    if (make_folders(AT_FDCWD, folder, 0700, err) < 0)
        return -1;
    void *slot = nss.NSS_InitReadWrite(database) == 0 ? nss.PK11_GetInternalKeySlot() : NULL;
    if (!slot || (nss.PK11_NeedUserInit(slot) && nss.PK11_InitPin(slot, NULL, "") != 0))
        return fail(err, ERR_UNAVAILABLE, "cannot open the NSS database in %s", folder);
    forget_earlier();
    int status = 0, number = 0;
    for (char *at = text->data, *end; at && (at = strstr(at, BEGIN)) && (end = strstr(at, END)); at = end) {
        if (add(slot, at, (int)(end + strlen(END) - at), number))
            number++;
        else
            status = fail(err, ERR_INVALID_ARGUMENT, "NSS refused one of the certificates");
    }
    nss.PK11_FreeSlot(slot);
    nss.NSS_Shutdown();
    return status;
}

static int update(const char *path, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf added = {0};
    AUTO_FREE char *folder = database_folder();
    AUTO_FREE char *database = xasprintf("%s/cert9.db", folder);
    AUTO_FREE char *record = xasprintf("%s/" RECORD, folder);
    if (file_read(AT_FDCWD, path, FILE_MAX, &text, err) < 0)
        return -1;
    /* An import leaves a running browser without the CAs for a moment, so none is made needlessly. */
    if (access(database, F_OK) == 0 && file_read(AT_FDCWD, record, FILE_MAX, &added, err) == 0 &&
        streq(buf_text(&added), buf_text(&text)))
        return 0;
    /* Without NSS there is no Chromium to serve. */
    if (!load_nss())
        return 0;
    unlink(record);
    return import(folder, &text, err) ?: file_replace(AT_FDCWD, record, text.data, text.length, false, err);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("hutch-nss is started by hutch, not by hand\n", stderr);
        return 2;
    }
    struct error err;
    if (update(argv[1], &err) == 0)
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
