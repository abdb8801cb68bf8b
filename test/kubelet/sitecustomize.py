"""Keeps a pod's Python on loopback: it listens on the pod's address, and reaches no outside host."""

import os
import socket
import sys
from typing import Any

POD_IP = os.environ["POD_IP"]
_bind = socket.socket.bind


def _bind_to_pod(self: socket.socket, address: Any) -> None:
    # A listener that names no address gets every one, and no file says so.
    if self.family == socket.AF_INET and address[0] in ("", "0.0.0.0"):
        address = (POD_IP, *address[1:])
    elif self.family == socket.AF_INET6 and address[0] in ("", "::"):
        address = ("::ffff:" + POD_IP, *address[1:])
    _bind(self, address)


def _refuse_outside(event: str, args: tuple[Any, ...]) -> None:
    if event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host or ""
    if host not in ("", "::", "::1", "0.0.0.0", "localhost") and not host.startswith(("127.", "::ffff:127.")):
        print(f"stand-in: refused to contact the outside host {host}", file=sys.stderr, flush=True)
        raise socket.gaierror(socket.EAI_NONAME, "the stand-in reaches no outside host")


socket.socket.bind = _bind_to_pod  # type: ignore[assignment]
sys.addaudithook(_refuse_outside)
