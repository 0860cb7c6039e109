"""What the end-to-end tests share."""

from . import processes
from .mock_server import MockServer, Request, Response
from .node import node_command, run_node
from .runner import Hutch, Sandbox
from .terminal import Terminal
from .waiting import read_until, wait_until

__all__ = [
    "Hutch",
    "MockServer",
    "Request",
    "Response",
    "Sandbox",
    "Terminal",
    "node_command",
    "processes",
    "read_until",
    "run_node",
    "wait_until",
]
