/*
 * Tunnels out of the sandbox. If one goes to a secret's host and begins with a TLS ClientHello, TLS is ended
 * here and the secret is put into its requests. Secrets are kept out of all that such a host sends back,
 * in plain HTTP and other protocols too. Any other tunnel is relayed untouched.
 */
#pragma once

#include "confined/proxy/carrier.h"
#include "confined/proxy/grants.h"

/* Its owner is a struct grants. */
extern const struct carrier secret_carrier;
