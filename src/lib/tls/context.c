/* Certificates, keys and settings, and the sessions that are made from them. */
#include "lib/tls/internal.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

static const unsigned char protocols[] = "\x08http/1.1";

struct tls_context {
    X509 *authority;
    EVP_PKEY *authority_key, *host_key;
    SSL_CTX *accepting, *connecting;
};

void tls_prepare(void)
{
    OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG | OPENSSL_INIT_LOAD_SSL_STRINGS, NULL);
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_length,
                           const unsigned char *offered, unsigned offered_length, void *unused)
{
    int result = SSL_select_next_proto((unsigned char **)chosen, chosen_length, protocols,
                                       sizeof(protocols) - 1, offered, offered_length);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *settings_create(const SSL_METHOD *method)
{
    SSL_CTX *settings = SSL_CTX_new(method);
    if (!settings)
        return NULL;
    SSL_CTX_set_min_proto_version(settings, TLS1_2_VERSION);
    SSL_CTX_set_options(settings, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(settings, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(settings, 0);
    SSL_CTX_set_alpn_select_cb(settings, choose_protocol, NULL);
    SSL_CTX_set_mode(settings, SSL_MODE_RELEASE_BUFFERS);
    return settings;
}

static bool add_trusted(SSL_CTX *settings, const char *trusted)
{
    BIO *text = BIO_new_mem_buf(trusted, -1);
    if (!text)
        return false;
    /* A damaged certificate is passed over, so that it does not hide those after it. */
    for (int left = BIO_pending(text), before = left + 1; left > 0 && left < before;
         before = left, left = BIO_pending(text)) {
        X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, NULL);
        if (certificate)
            X509_STORE_add_cert(SSL_CTX_get_cert_store(settings), certificate);
        X509_free(certificate);
    }
    BIO_free(text);
    ERR_clear_error();
    SSL_CTX_set_verify(settings, SSL_VERIFY_PEER, NULL);
    return true;
}

static struct tls_context *give_up(struct tls_context *context, struct error *err)
{
    tls_fail(err);
    X509_free(context->authority);
    EVP_PKEY_free(context->authority_key);
    EVP_PKEY_free(context->host_key);
    SSL_CTX_free(context->accepting);
    SSL_CTX_free(context->connecting);
    free(context);
    return NULL;
}

struct tls_context *tls_context_create(const char *key, const char *certificate, const char *trusted,
                                       struct error *err)
{
    BIO *key_text = BIO_new_mem_buf(key, -1), *certificate_text = BIO_new_mem_buf(certificate, -1);
    struct tls_context *made = NEW(struct tls_context);
    made->authority = certificate_text ? PEM_read_bio_X509(certificate_text, NULL, NULL, NULL) : NULL;
    made->authority_key = key_text ? PEM_read_bio_PrivateKey(key_text, NULL, NULL, NULL) : NULL;
    made->host_key = EVP_EC_gen("P-256");
    made->accepting = settings_create(TLS_server_method());
    made->connecting = settings_create(TLS_client_method());
    BIO_free(key_text);
    BIO_free(certificate_text);
    bool is_whole =
        made->authority && made->authority_key && made->host_key && made->accepting && made->connecting;
    return is_whole && add_trusted(made->connecting, trusted) ? made : give_up(made, err);
}

struct tls_context *tls_context_load(const char *chain_path, const char *key_path, struct error *err)
{
    struct tls_context *made = NEW(struct tls_context);
    SSL_CTX *settings = made->accepting = settings_create(TLS_server_method());
    if (settings)
        SSL_CTX_set_default_passwd_cb_userdata(settings, (void *)""); /* or it would ask on the terminal */
    bool is_whole = settings && SSL_CTX_use_certificate_chain_file(settings, chain_path) &&
                    SSL_CTX_use_PrivateKey_file(settings, key_path, SSL_FILETYPE_PEM) &&
                    SSL_CTX_check_private_key(settings);
    return is_whole ? made : give_up(made, err);
}

struct stream *tls_accept(struct tls_context *context, const char *host, struct stream *transport)
{
    X509 *certificate =
        host ? certificate_for_host(host, context->host_key, context->authority, context->authority_key)
             : NULL;
    SSL *ssl = certificate || !host ? SSL_new(context->accepting) : NULL;
    if (ssl && (!host || SSL_use_cert_and_key(ssl, certificate, context->host_key, NULL, 1)))
        SSL_set_accept_state(ssl);
    else
        SSL_free(TAKE(ssl));
    X509_free(certificate);
    return tls_stream_create(ssl, transport);
}

static bool expect_host(SSL *ssl, const char *host)
{
    X509_VERIFY_PARAM *checks = SSL_get0_param(ssl);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    /* An address is never sent as the server's name (RFC 6066 3). */
    return X509_VERIFY_PARAM_set1_ip_asc(checks, host) ||
           (X509_VERIFY_PARAM_set1_host(checks, host, 0) && SSL_set_tlsext_host_name(ssl, host));
}

struct stream *tls_connect(struct tls_context *context, const char *host, struct stream *transport)
{
    SSL *ssl = SSL_new(context->connecting);
    if (ssl && expect_host(ssl, host) && SSL_set_alpn_protos(ssl, protocols, sizeof(protocols) - 1) == 0)
        SSL_set_connect_state(ssl);
    else
        SSL_free(TAKE(ssl));
    return tls_stream_create(ssl, transport);
}
