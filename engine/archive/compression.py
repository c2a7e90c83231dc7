"""Text in and out of the database. Bodies are compressed bytes, so that NULs and lone surrogates survive."""

import threading

import xxhash
import zstandard


class _Codec(threading.local):
    """A zstandard context serves one thread."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=6).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codec = _Codec()


def pack_bytes(data: bytes) -> bytes:
    return _codec.compress(data) if data else b""


def unpack_bytes(body: bytes | memoryview) -> bytes:
    return _codec.decompress(body) if body else b""


def pack(text: str) -> bytes:
    return pack_bytes(text.encode(errors="surrogatepass"))


def unpack(body: bytes | memoryview) -> str:
    return unpack_bytes(body).decode(errors="surrogatepass")


def printable(text: str) -> str:
    """Text that any text column and any page can hold. For labels, never for what must stay verbatim."""
    return text.encode(errors="replace").decode().replace("\0", "")


def checksum(*bodies: bytes | memoryview) -> int:
    """What `turnleaf verify` holds an event's stored bodies against."""
    return xxhash.xxh32_intdigest(b"".join(bodies))
