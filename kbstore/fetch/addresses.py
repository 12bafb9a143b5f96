"""Keep a crawl that starts on the public internet from being led into a private network."""

import asyncio
import errno
import socket
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any
from urllib.parse import urlsplit

from kbstore.core.config import FetchConfig
from kbstore.errors import FetchError

REFUSAL = "refused: it is a private or loopback address"
_NAT64 = ip_network("64:ff9b::/96")
# VPNs and transparent proxies hand out these addresses for public hosts.
_STAND_INS = (ip_network("100.64.0.0/10"), ip_network("198.18.0.0/15"))


def is_public_address(address: str, port: int = 0) -> bool:
    ip = ip_address(address.partition("%")[0])
    if isinstance(ip, IPv6Address):
        ip = ip_address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour or ip
    return ip.is_global and not ip.is_multicast


class AddressGuard:
    """Private addresses are allowed only if the host that the user typed is itself private."""

    def __init__(self, typed_origin: str, config: FetchConfig) -> None:
        self._typed_origin = typed_origin
        self._is_public = config.is_public or is_public_address
        # Unknown until the typed host has been resolved.
        self._allows_private: bool | None = None if config.allow_private_start else False
        self._has_stand_ins = False

    async def prepare(self) -> None:
        if self._allows_private is None and (are_public := await self._which_are_public(self._typed_origin)):
            self._allows_private = not any(are_public)

    def is_private(self, origin: str) -> bool:
        """Whether the origin is known to be on a private network. Only the one that the user typed can be."""
        return bool(self._allows_private) and origin == self._typed_origin and not self._has_stand_ins

    def open_socket(self, address_info: Any) -> socket.socket:
        """Check the address that is really connected to, which covers IP literals and DNS answers that change."""
        family, kind, protocol, _, address = address_info
        if not self._allows_private and not self._is_public(address[0], address[1]):
            raise OSError(errno.EACCES, REFUSAL)
        self._has_stand_ins |= any(ip_address(address[0]) in network for network in _STAND_INS)
        return socket.socket(family, kind, protocol)

    async def check(self, url: str) -> None:
        """Check a request that goes through a proxy, where `open_socket` never sees the target's address."""
        if not self._allows_private and not all(await self._which_are_public(url)):
            raise FetchError(REFUSAL)

    async def _which_are_public(self, url: str) -> list[bool]:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        try:
            found = await asyncio.get_running_loop().getaddrinfo(parts.hostname, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            return []
        return [self._is_public(str(info[4][0]), port) for info in found]
