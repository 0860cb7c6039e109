/* Making a sandbox's CA and the certificates under it. */
#include "lib/tls/internal.h"

#include <openssl/x509v3.h>

enum {
    SERIAL_BITS = 127,
    AUTHORITY_DAYS = 20 * 365,
    HOST_DAYS = 30,
};

struct extension {
    int nid;
    const char *value;
};

/* Strict verifiers, such as Python's since 3.13, want the key identifiers and the CA's key usage. */
static const struct extension authority_extensions[] = {
    {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
    {NID_key_usage, "critical,keyCertSign,cRLSign"},
    {NID_subject_key_identifier, "hash"},
    {0},
};

static bool set_serial(X509 *certificate)
{
    BIGNUM *number = BN_new();
    bool done = number && BN_rand(number, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
                BN_to_ASN1_INTEGER(number, X509_get_serialNumber(certificate));
    BN_free(number);
    return done;
}

static bool add_to_subject(X509 *certificate, const char *field, const char *text)
{
    return X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
                                      (const unsigned char *)text, -1, -1, 0);
}

/* Valid since yesterday, in case a clock is behind. */
static bool describe(X509 *certificate, EVP_PKEY *key, int days)
{
    return X509_set_version(certificate, X509_VERSION_3) && set_serial(certificate) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL) &&
           X509_set_pubkey(certificate, key) && add_to_subject(certificate, "O", "Hutch");
}

static bool sign(X509 *certificate, const struct extension *extensions, X509 *issuer, EVP_PKEY *issuer_key)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    bool done = X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
    for (; done && extensions->nid; extensions++) {
        X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, extensions->nid, extensions->value);
        done = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return done && X509_sign(certificate, issuer_key, EVP_sha256()) > 0;
}

static char *take_text(BIO *memory)
{
    char *data;
    long length = BIO_get_mem_data(memory, &data);
    return xstrndup(data, (size_t)length);
}

int tls_make_authority(const char *name, char **key, char **certificate, struct error *err)
{
    AUTO_FREE char *common_name = xasprintf("Hutch sandbox %s", name);
    common_name[strnlen(common_name, ub_common_name)] = '\0';
    EVP_PKEY *pair = EVP_EC_gen("P-256");
    X509 *authority = X509_new();
    BIO *key_text = BIO_new(BIO_s_mem()), *certificate_text = BIO_new(BIO_s_mem());
    bool done = pair && authority && key_text && certificate_text &&
                describe(authority, pair, AUTHORITY_DAYS) && add_to_subject(authority, "CN", common_name) &&
                sign(authority, authority_extensions, authority, pair) &&
                PEM_write_bio_PrivateKey(key_text, pair, NULL, NULL, 0, NULL, NULL) &&
                PEM_write_bio_X509(certificate_text, authority);
    if (done) {
        *key = take_text(key_text);
        *certificate = take_text(certificate_text);
    }
    BIO_free(key_text);
    BIO_free(certificate_text);
    X509_free(authority);
    EVP_PKEY_free(pair);
    return done ? 0 : tls_fail(err);
}

X509 *certificate_for_host(const char *host, EVP_PKEY *key, X509 *authority, EVP_PKEY *authority_key)
{
    ASN1_OCTET_STRING *address = a2i_IPADDRESS(host);
    AUTO_FREE char *name = xasprintf("%s:%s", address ? "IP" : "DNS", host);
    ASN1_OCTET_STRING_free(address);
    const struct extension extensions[] = {
        {NID_subject_alt_name, name},
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid:always"},
        {0},
    };
    X509 *certificate = X509_new();
    /* Some clients still want a common name, which has no room for the longest hosts. */
    if (certificate && describe(certificate, key, HOST_DAYS) &&
        (strlen(host) > ub_common_name || add_to_subject(certificate, "CN", host)) &&
        sign(certificate, extensions, authority, authority_key))
        return certificate;
    X509_free(certificate);
    return NULL;
}
