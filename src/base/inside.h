/* What the keeper and the guest agree on about the inside of a sandbox, wherever it runs. */
#pragma once

/*
 * Hutch's own files and sockets while a sandbox runs. It is under /tmp because an adopted guest may be any
 * user. There the guest makes it, as SERVICE_USER's; elsewhere the first request that needs it does.
 */
#define INSIDE_RUNTIME "/tmp/.hutch"

/* As a request's `user`: the one that services run as. That is agent, unless commands run as root. */
#define SERVICE_USER "service"
