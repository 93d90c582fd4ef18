"""A file as text, whatever its encoding and line ends, and errors that point into it."""

import codecs
import dataclasses
import gzip
import io
import os
import re
import unicodedata
import zlib
from collections.abc import Iterator

MAX_BYTES = 64 * 2**20

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
#: Invisible marks go, and what word processors put in place of a space or a minus sign becomes one again.
_PLAIN = str.maketrans(dict.fromkeys("\ufeff\u200b\u200e\u200f\x1a", "") | {"\xa0": " ", "\u202f": " ", "\u2212": "-"})
_PLAIN |= {0xFEE0 + code: chr(code) for code in range(ord("!"), ord("~") + 1)}  # Full-width letters and digits.
_FENCE = re.compile(r"^```\w*+ *+$", re.MULTILINE)
#: A spreadsheet's error, such as #N/A or #DIV/0!, is a damaged cell and no comment.
_COMMENT = re.compile(r'%|//|"?#(?!N/A\b|[A-Z/0]{3,5}[!?])')


class FileError(ValueError):
    """A file is malformed, ambiguous or past a limit. The message is one line of printable text."""


@dataclasses.dataclass
class Source:
    """A file's text, with the notes that readers make on what they assumed."""

    path: str
    text: str = ""
    notes: list[str] = dataclasses.field(default_factory=list)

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

    def line_above(self, line: int) -> tuple[int, str]:
        """The number and text of the nearest one that is not blank, or 0 and no text."""
        above = self.text.split("\n", line - 1)[:-1]
        return next(((n, above[n - 1]) for n in range(len(above), 0, -1) if above[n - 1].strip()), (0, ""))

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
        encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
        if encoding is None and b"\0" in data[:2]:
            encoding = "utf-16-le" if data[0] else "utf-16-be"
        for attempt in [encoding] if encoding else ["utf-8", "cp1252", "latin-1"]:
            try:
                text = data.decode(attempt)
            except UnicodeDecodeError:
                continue
            if not re.search("[\0-\x08]", text):
                return text
        raise self.error("This is not a text file, or it is damaged.")


def printable(text: str) -> str:
    """Text with its control characters escaped, so that a terminal shows them instead of obeying them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def quote(text: str) -> str:
    """A piece of a file, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def strip_comment(line: str) -> str:
    """A line of words and numbers, less the comment at its end."""
    return re.split("#|//|%", line, maxsplit=1)[0]
