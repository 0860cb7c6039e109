/* What a computer file or a kit may ask for without --trust, given that an agent may have written it. */
#pragma once

#include "lib/base/error.h"

/*
 * For a caller that was not given --trust. `option` is the name of a parameter in the operation table
 * ("mount", "host_port", "allow"), and `value` is one of its values as a person types it. Fails with denied
 * unless that is known to give the sandbox nothing of the host's. The caller adds the file and line, and
 * a hint on how the user can give that one thing.
 *
 * An "allow" rule that passes could still name a host whose DNS leads inward. So the caller also lists it
 * under the option "public_only" (network.public_only in the configuration), unless the user gave it too.
 */
int recipe_check_trust(const char *option, const char *value, struct error *err);
