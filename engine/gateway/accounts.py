"""Which account of this machine holds the other end of a loopback connection. Only the kernel is believed."""

import asyncio
import os
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

from cachetools import LRUCache

Address = tuple[str, int]
ROOT = 0
LSOF_SECONDS = 10

# From sock_diag(7)
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, _TCP_LISTEN = 4, 20, 1, 10
_HEADER = struct.Struct("=IHHII")  # length, type, flags, sequence, sender
_ANSWER = struct.Struct("=4xH10xxB2x48x12xII")  # the header's type, and the socket's state, account and inode

# The server gives each request of a connection the very same address object, and a new connection another.
_known: LRUCache[int, tuple[Address, bool]] = LRUCache(1024)


async def is_trusted(client: Address, server: Address) -> bool:
    """Whether a connection comes from the account that runs this server, or from root. In doubt it does not."""
    if (account := by_netlink(client, server)) is not None:
        return account in (os.geteuid(), ROOT)
    if id(client) not in _known:
        account = await asyncio.to_thread(by_proc if sys.platform == "linux" else by_lsof, client, server)
        _known[id(client)] = client, account in (os.geteuid(), ROOT)  # holding the address keeps its id from reuse
    return _known[id(client)][1]


def by_netlink(client: Address, server: Address) -> int | None:
    """Ask Linux for that one socket, which takes microseconds. Some sandboxes and kernels do not answer."""
    if sys.platform != "linux":
        return None
    ends = _ip(client), _ip(server)
    family = socket.AF_INET if ends[0].version == 4 else socket.AF_INET6
    query = struct.pack("=BB2xI", family, socket.IPPROTO_TCP, 0xFFFFFFFF)
    query += struct.pack("!HH16s16s4x8s", client[1], server[1], ends[0].packed, ends[1].packed, b"\xff" * 8)
    with (
        suppress(OSError, struct.error),
        socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel,
    ):
        kernel.send(_HEADER.pack(_HEADER.size + len(query), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0) + query)
        kind, state, account, inode = _ANSWER.unpack_from(kernel.recv(4096, socket.MSG_DONTWAIT))
        if kind == _SOCK_DIAG_BY_FAMILY and state != _TCP_LISTEN and inode:  # a closed socket is shown as root's
            return int(account)
    return None


def by_proc(client: Address, server: Address) -> int | None:
    """Look the socket up in Linux's list of all of them, which takes some milliseconds."""

    def spelled(address: Address, table: str) -> str:
        packed = (ip := _ip(address)).packed
        packed = bytes(10) + b"\xff\xff" + packed if ip.version == 4 and table == "tcp6" else packed
        return "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", packed)) + f":{address[1]:04X}"

    for table in ("tcp", "tcp6"):
        with suppress(OSError), Path("/proc/net", table).open() as rows:
            ends = [spelled(client, table), spelled(server, table)]
            for row in map(str.split, rows):
                if row[1:3] == ends and row[9] != "0":  # its inode
                    return int(row[7])
    return None


def by_lsof(client: Address, server: Address) -> int | None:
    """Ask lsof, which macOS comes with. It sees only the processes of the account that asks, unless that is root."""
    command = ["lsof", "-nPw", f"-iTCP:{client[1]}", "-Fun"]
    try:
        search_path = {"PATH": "/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin"}
        listed = subprocess.run(command, env=search_path, capture_output=True, timeout=LSOF_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return None
    ends = (f"[{ip}]:{end[1]}" if (ip := _ip(end)).version == 6 else f"{ip}:{end[1]}" for end in (client, server))
    wanted, account = "n" + "->".join(ends), None
    for field in listed.stdout.decode(errors="replace").splitlines():
        if field.startswith("u"):
            account = int(field[1:])
        elif field == wanted:
            return account
    return None


def _ip(address: Address) -> IPv4Address | IPv6Address:
    ip = ip_address(address[0])
    return ip.ipv4_mapped or ip if isinstance(ip, IPv6Address) else ip
