/* What the keeper and the guest agree on about the inside of a sandbox, wherever it runs. */
#pragma once

/*
 * Hutch's own files and sockets while a sandbox runs. It is under /tmp because an adopted guest may be any
 * user. Elsewhere it is a link, so that deleting it loses nothing. The guest puts either back. Commands run
 * and trust what is in it, so it belongs to their user.
 */
#define INSIDE_RUNTIME "/tmp/.hutch"
/* The part that belongs to SERVICE_USER. In an adopted place it is also the XDG_RUNTIME_DIR of services. */
#define SERVICE_RUNTIME INSIDE_RUNTIME "/run"

/* As a request's `user`: the one that services run as. That is agent, unless commands run as root. */
#define SERVICE_USER "service"
