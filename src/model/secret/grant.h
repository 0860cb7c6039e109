/*
 * The secrets of one sandbox, as they pass between its three processes on the host. The monitor reads the
 * store. The secrets proxy gets the values. The keeper gets what is public, and hands connections to the
 * proxy.
 */
#pragma once

#include "model/secret/definition.h"

#define SECRETS_PROGRAM "libexec/hutch/hutch-secrets"
/* With a sandbox's name, the program prints a new secrets_identity and does no more. */
#define SECRETS_MAKE_IDENTITY "--make-identity"

enum {
    SECRETS_MONITOR_FD =
        3,             /* a mux: the monitor sends a secrets_update, and any request to it asks for one */
    SECRETS_KEEPER_FD, /* for each connection, a socket with a mux on which a secrets_job comes */
    SECRETS_FD_END,
    SECRETS_UPDATE_MAX = 64 << 20,
    SECRETS_JOB_MAX = 8 << 10,
    /* The number that comes with that socket, if the upstream's own descriptor waits on it ahead of the mux.
     */
    SECRETS_WITH_UPSTREAM = 1,
};

/* What a client's first bytes are. */
enum protocol {
    PROTOCOL_UNDECIDED,
    PROTOCOL_TLS,
    PROTOCOL_HTTP,
    PROTOCOL_OTHER,
};

// clang-format off
/* Made with a sandbox's first secret. `nonce` is the random part of its placeholders. */
RECORD(secrets_identity,
    (INTEGER, version), (TEXT, nonce, .required = true),
    (TEXT, ca_key, .required = true), (TEXT, ca_certificate, .required = true));

RECORD(grant,
    (TEXT, id, .required = true), (TEXT, placeholder, .required = true), (OBJECT(secret), secret),
    (BOOL, is_own),      /* it was set for this sandbox alone */
    (BOOL, is_retired)); /* rotated or removed: it is sent no more, but a host may still quote it */

/* For the keeper: no value, and no retired grant. */
RECORD(secrets_view,
    (LIST(grant), grants, .omit_default = true),
    (TEXT, certificates, .otherwise_text = ""), /* PEM: the sandbox's CA and the user's extra ones */
    (TEXT, system_cas, .otherwise_text = ""),   /* PEM, if there are `certificates` */
    (JSON, system_bundles),                     /* {VARIABLE: PATH}, for those that name the system's bundle */
    (JSON, cas_failure), (JSON, failure));      /* why an extra CA is left out, or a secret */

/* For the proxy. Only the first has the last two members. */
RECORD(secrets_update, (LIST(grant), grants), (OPTIONAL(secrets_identity), identity), (TEXT, server_cas));

/* The main lane is the client. The other is the upstream, unless its descriptor was passed. */
RECORD(secrets_job,
    (TEXT, destination, .required = true), (INTEGER, protocol),
    (TEXT, proxy_authorization)); /* for plain requests that go to the host's own proxy */
/* A message to the keeper: when the job is taken, and before a value is first sent. */
RECORD(secrets_progress, (BOOL, sends_value));
// clang-format on

/* Each of these replaces the system's CAs, and the last adds to them. */
#define CA_BUNDLE_VARIABLES                                                                                 \
    "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "AWS_CA_BUNDLE", \
        "CARGO_HTTP_CAINFO"
#define CA_EXTRA_VARIABLE "NODE_EXTRA_CA_CERTS"
