"""A file as text, whatever its encoding and line ends, and errors that point into it."""

import dataclasses
import gzip
import io
import math
import os
import re
import unicodedata
import zlib
from collections.abc import Iterator

import charset_normalizer

from ..qaoa.models import Conversion

MAX_BYTES = 64 * 2**20

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
#: Invisible marks go, and what word processors put in place of a space or a minus sign becomes one again.
_PLAIN = str.maketrans(dict.fromkeys("\ufeff\u200b\u200e\u200f\x1a", "") | {"\xa0": " ", "\u202f": " ", "\u2212": "-"})
_PLAIN |= {0xFEE0 + code: chr(code) for code in b"0123456789+-."}  # Full-width numbers.
_FENCE = re.compile(r"^```\w*+ *+$", re.MULTILINE)
#: A spreadsheet's error, such as #N/A or #DIV/0!, is a damaged cell and no comment.
_COMMENT = re.compile(r'%|//|"?#(?!N/A\b|[A-Z/0]{3,5}[!?])')


class FileError(ValueError):
    """A file is malformed, ambiguous or past a limit. The message is one line of printable text."""


@dataclasses.dataclass
class Source:
    """A file's text, what the user has said about it, and the notes that readers make on what they assumed."""

    path: str
    text: str = ""
    notes: list[str] = dataclasses.field(default_factory=list)
    #: The two ends and perhaps the weight, each a name or a position from 1.
    columns: tuple[str | int, ...] = ()
    #: What an edge that is listed again means: "once" or "sum".
    repeats: str | None = None
    conversion: Conversion = dataclasses.field(default_factory=Conversion)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Source":
        source = cls(os.fsdecode(path))
        text = source._decode(source._content()).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        source.text = _FENCE.sub("", text if text.isascii() else unicodedata.normalize("NFC", text.translate(_PLAIN)))
        if not source.text.strip():
            raise source.error("The file is empty.")
        return source

    def error(self, message: str, line: int | None = None) -> FileError:
        where = self.path if line is None else f"{self.path}, line {line}"
        return FileError(printable(f"{where}: {message if len(message) < 500 else message[:500] + '...'}"))

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines, less blank ones and those that are comments."""
        for number, line in enumerate(io.StringIO(self.text), 1):
            if (bare := line.strip()) and not _COMMENT.match(bare):
                yield number, line.rstrip("\n")

    def lines_above(self, line: int) -> list[tuple[int, str]]:
        """The numbered lines before this one that are not blank, the nearest first."""
        above = self.text.split("\n", line - 1)[:-1]
        return [(number, text) for number, text in enumerate(above, 1) if text.strip()][::-1]

    def _content(self) -> bytes:
        with open(self.path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if data.startswith(b"\x1f\x8b") and len(data) <= MAX_BYTES:
            try:
                data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
            except (OSError, EOFError, zlib.error):
                raise self.error("The gzip file is damaged or cut short.") from None
        if len(data) > MAX_BYTES:
            raise self.error(f"The file holds more than the limit of {MAX_BYTES >> 20} MiB.")
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise self.error("This is a spreadsheet or an archive. Save it as CSV, or unpack it.")
        return data

    def _decode(self, data: bytes) -> str:
        # With next to no sample and no threshold, the first encoding that fits wins: a mark's, UTF-8, Windows-1252.
        # Judged by how its text looks, a short UTF-8 file can lose to another encoding.
        match = charset_normalizer.from_bytes(
            data, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
        ).best()
        if match is None or re.search("[\0-\x08]", str(match)):
            raise self.error("This is not a text file, or its encoding is not known. Save it as UTF-8.")
        return str(match)


def printable(text: str) -> str:
    """Text with its control characters escaped, so that a terminal shows them instead of obeying them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def quote(text: str) -> str:
    """A piece of a file, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def flag(name: str, *values: str) -> str:
    """For a message, the flag and the argument that settle a doubt."""
    return f"{' or '.join(f'--{name} {value}' for value in values)} (in Python, {name}=)"


def strip_comment(line: str) -> str:
    """A line of words and numbers, less the comment at its end."""
    return re.split("#|//|%", line, maxsplit=1)[0]
