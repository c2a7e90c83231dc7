"""A file of JSON lines, plain or zstandard, as a stream of rows. Damage costs only what it touches."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO

import zstandard
from django.utils.translation import gettext as _

from engine.wire.codec import Json, object_in

MAX_LINE_BYTES = 128 << 20  # a line is parsed whole
MAX_UNPACKED_BYTES = 1 << 30  # a few kilobytes of zstandard can unpack to more than any disk holds
MAX_UNPACKED_LINES = 1_000_000  # and one more for each packed byte, where a real row takes dozens
MAX_BAD_LINES = 10_000  # past this it is no log, and reading on would only take time
OPENING_LINES = 100
CHUNK_BYTES = 1 << 20
FEED_BYTES = 512  # unpacks to 16 MiB at most
_BLANK = b" \t\r\xef\xbb\xbf"  # a BOM may stand alone on the first line


class LogError(Exception):
    """A file that cannot be imported. The message says why, and what to do."""


class Rows:
    """The rows of a seekable file. `line` is the number of the newest one."""

    def __init__(self, name: str, file: IO[bytes]) -> None:
        self.name, self.line = name, 0
        self._file = file
        self._bad_lines: list[int] = []
        self._odd_roles: list[int] = []
        self._bad_frames: set[int] = set()
        file.seek(0)
        self._packed = file.read(len(zstandard.FRAME_HEADER)) == zstandard.FRAME_HEADER
        if self._packed:
            self._weigh()

    @property
    def opening(self) -> Iterator[Json]:
        """The first rows, by which a format is known."""
        return filter(None, map(object_in, islice(self._lines(), OPENING_LINES)))

    def __iter__(self) -> Iterator[Json]:
        for line in self._lines():
            if (row := object_in(line)) is None:
                self.skip()
            else:
                yield row

    def skip(self) -> None:
        """Count the newest line as one that could not be read."""
        self._bad_lines.append(self.line)
        if len(self._bad_lines) > MAX_BAD_LINES:
            text = _("%(name)s: more than %(most)s lines are unreadable. Use an undamaged copy.")
            raise LogError(text % {"name": self.name, "most": f"{MAX_BAD_LINES:,}"})

    def doubt_role(self) -> None:
        """Count the newest line as one whose role no agent is known to write."""
        self._odd_roles.append(self.line)

    @property
    def warnings(self) -> list[str]:
        damage = {
            _("%(name)s: skipped the unreadable line %(place)d"): self._bad_lines,
            _("%(name)s: skipped the torn zstandard frame at byte %(place)d"): sorted(self._bad_frames),
            _("%(name)s: a message has an unreadable role in line %(place)d"): self._odd_roles,
        }
        return [
            what % {"name": self.name, "place": places[0]}
            + (_(", and %s more.") % f"{len(places) - 1:,}" if places[1:] else ".")
            for what, places in damage.items()
            if places
        ]

    def _weigh(self) -> None:
        """Refuse a file that unpacks to too much. This first pass stops a frame without end before it is parsed."""
        size, lines, most_lines = 0, 0, MAX_UNPACKED_LINES + self._file.seek(0, 2)
        for chunk in self._unpacked():
            size, lines = size + len(chunk), lines + chunk.count(b"\n")
            if size > MAX_UNPACKED_BYTES or lines > most_lines:
                limit = _("%s lines") % f"{most_lines:,}" if lines > most_lines else f"{MAX_UNPACKED_BYTES >> 20:,} MiB"
                text = _("%(name)s unpacks to more than %(limit)s. If it is a real log, use `zstd -d` first.")
                raise LogError(text % {"name": self.name, "limit": limit})

    def _chunks(self) -> Iterator[bytes]:
        self._file.seek(0)
        return self._unpacked() if self._packed else iter(lambda: self._file.read(CHUNK_BYTES), b"")

    def _unpacked(self) -> Iterator[bytes]:
        """Decompress the file frame by frame, going on at the next frame after a torn one."""
        context, start = zstandard.ZstdDecompressor(), 0
        size = self._file.seek(0, 2)
        while start < size:
            frame = context.decompressobj()
            self._file.seek(start)
            with suppress(zstandard.ZstdError):
                while not frame.eof and (data := self._file.read(FEED_BYTES)):
                    yield frame.decompress(data)
            if frame.eof:
                start = self._file.tell() - len(frame.unused_data)
            else:
                self._bad_frames.add(start)
                start = self._next_frame(start + 1)
                yield b"\n"

    def _next_frame(self, start: int) -> int:
        mark = zstandard.FRAME_HEADER
        self._file.seek(start)
        while len(data := self._file.read(FEED_BYTES)) >= len(mark):
            if mark in data:
                return start + data.index(mark)
            start = self._file.seek(start + len(data) - len(mark) + 1)
        return start + len(data)

    def _lines(self) -> Iterator[bytes]:
        unfinished, ended = bytearray(), 0
        for chunk in self._chunks():
            first, newline, rest = chunk.partition(b"\n")
            unfinished += first
            if len(unfinished) > MAX_LINE_BYTES:
                text = _("%(name)s: line %(line)s is longer than %(most)d MiB. Import a copy without it.")
                raise LogError(text % {"name": self.name, "line": f"{ended + 1:,}", "most": MAX_LINE_BYTES >> 20})
            if not newline:
                continue
            if unfinished.strip() or rest.strip():
                *lines, rest = [bytes(unfinished), *rest.split(b"\n")]
                for number, line in enumerate(lines, ended + 1):
                    if line.strip(_BLANK):
                        self.line = number
                        yield line
            ended += chunk.count(b"\n")
            unfinished = bytearray(rest.lstrip())
        self.line = ended + 1
        if unfinished.strip(_BLANK):
            yield bytes(unfinished)
