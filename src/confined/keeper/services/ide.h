/* VS Code, as code-server on a unix socket, and links to other servers inside. */
#pragma once

#include "confined/keeper/services/service.h"

extern const struct service_kind ide_service;
