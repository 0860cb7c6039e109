"""Replacing a repository's sandbox that is not on this machine."""

from harness import on_ssh
from harness.repos import Agent

REPLACE = ["setup", "--replace", "--no-token"]


def test_the_home_travels_over_ssh(hutch, checkout, tmp_path):
    (tmp_path / "far").mkdir()
    with on_ssh.machine(hutch, tmp_path / "far"):
        agent = Agent(checkout)
        agent.sh("echo me >~/.login")
        for options in (["--on", "ssh://far"], ["-e", "A=1"]):
            checkout.json(*REPLACE, *options)
            assert agent.box.status()["placement"] == "ssh://far"
            assert agent.sh("cat ~/.login README") == "me\nhello"
        checkout.repo("remove")
