"""Text in and out of the database. Bodies are compressed bytes, so that NULs and lone surrogates survive."""

import threading

import xxhash
import zstandard

from engine.context.unicode import utf8, well_formed


class _Codec(threading.local):
    """A compressor and a decompressor for each thread, since threads cannot share them."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=6).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codec = _Codec()


def pack_bytes(data: bytes) -> bytes:
    return _codec.compress(data) if data else b""


def unpack_bytes(body: bytes | memoryview) -> bytes:
    return _codec.decompress(body) if body else b""


def pack(text: str) -> bytes:
    return pack_bytes(utf8(text))


def unpack(body: bytes | memoryview) -> str:
    return unpack_bytes(body).decode(errors="surrogatepass")


def printable(text: str) -> str:
    """Make text safe for any text column and any page. For labels, never for what must stay verbatim."""
    return well_formed(text).replace("\0", "")


def checksum(*bodies: bytes | memoryview) -> int:
    """Hash an event's stored bodies, for `turnleaf verify`."""
    return xxhash.xxh32_intdigest(b"".join(bodies))
