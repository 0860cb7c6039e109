"""Each module has `run(trial)`. One that has DISK gets a state folder on a tmpfs of that size."""

from . import browsers, full, idle, kills, lifecycles, planted

SCENARIOS = {
    module.__name__.rpartition(".")[2]: module
    for module in (planted, lifecycles, browsers, idle, kills, full)
}
