/* The logins that `docker login` and `podman login` have stored, in their files or with their helpers. */
#pragma once

#include "host/image/reference.h"

/* Zero-initialise it. */
struct login {
    char *user;   /* NULL if the secret is an identity token, which only a token service takes */
    char *secret; /* NULL if there is no login */
    char *origin; /* the file or helper that had it */
};

/* Finding none is no error. A file or helper that fails is one only if no other has a login. */
int login_find(const struct reference *image, struct login *login, struct error *err);
void login_finish(struct login *login);
