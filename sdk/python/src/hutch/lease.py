"""Renewing a lease on a remote server, from a thread, which a busy event loop does not hold up."""

import contextlib
import threading

import httpx

RENEWALS_PER_LEASE = 6


class Lease:
    def __init__(self, url: str, headers: dict[str, str], lease_ms: int) -> None:
        self._ended = threading.Event()
        seconds = lease_ms / 1000 / RENEWALS_PER_LEASE
        threading.Thread(target=self._renew, args=(url, headers, seconds), daemon=True).start()

    def _renew(self, url: str, headers: dict[str, str], seconds: float) -> None:
        while not self._ended.wait(seconds):
            # The server may be restarting.
            with contextlib.suppress(httpx.TransportError):
                if httpx.post(url, headers=headers, timeout=seconds).status_code in (400, 404):
                    return

    def end(self) -> None:
        self._ended.set()
