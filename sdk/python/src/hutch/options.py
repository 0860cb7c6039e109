"""Keyword arguments. They are the REST API's, which /openapi.json describes."""

from typing import Literal, TypedDict


class SandboxOptions(TypedDict, total=False):
    name: str
    keep: bool
    """Let it outlive this program."""
    template: str
    mount: list[str]
    kit: list[str]
    kit_arg: dict[str, str]
    trust: bool
    """Let a kit ask for private addresses."""
    env: dict[str, str]
    labels: dict[str, str]
    secret: list[str]
    net: Literal["public", "allowlist", "none"]
    allow: list[str]
    deny: list[str]
    host_port: list[int]
    add_host: list[str]
    memory: str
    cpus: float
    pids: int
    nested: bool
    placement: str
    runtime_class: str
    embed_origin: list[str]
    public_url: str
    ttl_ms: int
    lease_ms: int
    """Delete it this long after the program has died, or lost its server."""
    keep_work: bool
    """At the end of the lease, keep it if files were left in it. The default without lease_ms."""
    must_be_new: bool
    """Fail if the name is taken."""


class DesktopOptions(SandboxOptions, total=False):
    size: str
    profile_id: str
    record_video: bool
    shared_control: bool


class BrowserOptions(DesktopOptions, total=False):
    live: bool
    url: str
    engine: Literal["shell", "full"]
    profile_mode: Literal["ephemeral", "persistent"]
    no_downloads: bool


class ExecOptions(TypedDict, total=False):
    env: dict[str, str]
    cwd: str
    user: Literal["agent", "root"]
    timeout_ms: int
    tty: bool
    rows: int
    columns: int
    detach: bool
    """Let it run on when this program stops listening."""
