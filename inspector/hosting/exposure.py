"""Who can reach this process."""

import ipaddress
import socket
from contextlib import suppress

import psutil


def is_loopback(address: str | None) -> bool:
    with suppress(ValueError):
        return address == "localhost" or ipaddress.ip_address((address or "").removeprefix("::ffff:")).is_loopback
    return False


def listens_beyond_loopback(configured: str | None) -> bool:
    """The sockets are asked too, because another ASGI server binds them without regard to Streamlit's settings."""
    sockets = psutil.Process().net_connections("tcp")
    return not all(map(is_loopback, [configured, *(it.laddr.ip for it in sockets if it.status == psutil.CONN_LISTEN)]))


def reachable_hosts(configured: str | None) -> list[str]:
    """What to put in a link, this machine's own name first."""
    if configured and configured not in ("0.0.0.0", "::"):
        return [f"[{configured}]" if ":" in configured else configured]
    addresses = [it for interface in psutil.net_if_addrs().values() for it in interface]
    return [
        "127.0.0.1",
        *(it.address for it in addresses if it.family == socket.AF_INET and not is_loopback(it.address)),
    ]
