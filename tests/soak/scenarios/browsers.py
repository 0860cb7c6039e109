"""Browsers started, used and ended in each way. Persistent profiles count their own visits."""

from collections import Counter

from harness import MockServer
from harness.browser import Browser, Cdp

from .. import stored
from ..trial import expect

BROWSERS = 100
PROFILES = ["one", None, "two", None]
COUNT_VISIT = """(() => {
    const before = [+(localStorage.visits ?? 0), +document.cookie.slice("visits=".length)];
    localStorage.visits = before[0] + 1;
    document.cookie = `visits=${before[1] + 1}`;
    return before; })()"""
ENDS = [[("browser", "stop")], [("rm",)], [("stop",), ("rm",)]]


def live(trial, random, site, profile, visits):
    colour = random.randbytes(3).hex()
    site.routes["/"] = f"<body style='background: #{colour}'>"
    # A profile stays with one engine, as the two keep their files differently.
    engine = {"one": "shell", "two": "full"}.get(profile) or random.choice(["shell", "full"])
    options = ["--engine", engine, "--host-port", site.port, "--url", site.url, *trial.limits]
    browser = Browser(trial.hutch, "web", *options, *(["--profile-id", profile] if profile else []))
    with Cdp(browser.cdp_url) as cdp:
        found = cdp.evaluate(COUNT_VISIT)
    expected = visits[profile] if profile else 0
    visits[profile] += 1
    expect(found, [expected, expected])
    expect(browser.screenshot().colour, colour)
    stored.check_log(trial.hutch.home, "web")
    for command in random.choice(ENDS):
        trial.hutch.run(*command, "web")
    stored.check(trial.hutch.home)


def run(trial):
    hutch, visits = trial.hutch, Counter()
    with MockServer() as site:
        for number in range(trial.count(BROWSERS)):
            with trial.step(f"browser {number}", lambda: hutch.run("rm", "web", "--force")):
                live(trial, trial.fork_random(), site, PROFILES[number % len(PROFILES)], visits)
    for profile in filter(None, visits):
        hutch.run("profile", "rm", profile)
    total = visits.total()
    trial.notes.append(f"{total} browsers, {total - visits[None]} with a persistent profile")
