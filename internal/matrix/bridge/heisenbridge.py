"""Runs Heisenbridge on both address families. Its own option takes one address, of one family."""

import runpy
import socket
from typing import Any

from aiohttp import web


def site(runner: Any, _host: str, port: int, **options: Any) -> Any:
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    listener = socket.create_server(("", int(port)), family=family, dualstack_ipv6=both)
    return web.SockSite(runner, listener, **options)


web.TCPSite = site
runpy.run_module("heisenbridge", run_name="__main__", alter_sys=True)
