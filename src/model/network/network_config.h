#pragma once

#include "lib/base/record.h"

// clang-format off
RECORD(network_config,
    (TEXT, mode, .otherwise_text = ""), /* "public", "allowlist" or "none"; the proxy refuses any other */
    (JSON, hosts), /* {NAME: IP} */
    (JSON, host_ports), /* numbers */
    (STRV, allow),
    (STRV, public_only), /* those of `allow` that open only public addresses */
    (STRV, deny));
// clang-format on
