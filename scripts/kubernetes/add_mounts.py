"""Adds those of its arguments that exist, as read-only mounts, to the OCI runtime spec on stdin."""

import json
import os
import sys

spec = json.load(sys.stdin)
del spec["process"]["rlimits"]
for path in filter(os.path.exists, sys.argv[1:]):
    mount = {"type": "bind", "source": path, "destination": path, "options": ["rbind", "ro"]}
    spec["mounts"].append(mount)
json.dump(spec, sys.stdout)
