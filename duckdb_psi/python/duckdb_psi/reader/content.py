"""From a file's bytes to its text: compression, formats that are refused, and encodings."""

import codecs
import gzip
import shutil
from pathlib import Path
from typing import TextIO

from duckdb_psi.messages import Failure

PLAIN = "plain"
BLOCK = 1 << 20
REFUSED = {
    b"PK\x03\x04": "an Excel workbook (.xlsx) or another zip archive; save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls); save the sheet as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz; unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2; unpack it, or use gzip",
    b"%PDF-": "a PDF document; export the table as CSV",
}
# The mark of UTF-32 starts with that of UTF-16.
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
AS_WINDOWS_1252 = "duckdb_psi.windows-1252"


def plain_file(path: Path, folder: Path) -> Path:
    """The content of `path`, unpacked, in a file that has a harmless name and can be read twice."""
    plain = folder / PLAIN
    if path.resolve().is_file():
        plain.symlink_to(path.resolve())
    else:
        with path.open("rb") as pipe, plain.open("wb") as copy:
            shutil.copyfileobj(pipe, copy, BLOCK)
    if head(plain).startswith(b"\x1f\x8b"):
        packed = plain.rename(folder / "packed")
        with gzip.open(packed) as stream, plain.open("wb") as copy:
            shutil.copyfileobj(stream, copy, BLOCK)
    start = head(plain)
    for magic, what in REFUSED.items():
        if start.startswith(magic):
            raise Failure(f"is {what}")
    return plain


def is_parquet(file: Path) -> bool:
    start = head(file)
    return start.startswith(b"PAR1") and not start[4:5].isalnum()


def head(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(4096)


class Text:
    """A text file in a known encoding."""

    def __init__(self, file: Path, other_encoding: str | None) -> None:
        self.file, self.errors = file, "strict"
        self.notes: list[str] = []
        wide = wide_encoding(head(file))
        self.encoding = wide or "utf-8-sig"
        if not wide and not is_utf8(file):
            if other_encoding:
                self.encoding = other_encoding
            else:
                self.errors = AS_WINDOWS_1252
                self.notes.append("not UTF-8, so read as Windows-1252; --encoding names another")
        before, zero, _ = self.start().partition("\0")
        if zero:
            line = before.count("\n") + 1
            raise Failure(f"is not text or Parquet: it has binary data (a NUL) on line {line}")

    def open(self) -> TextIO:
        return self.file.open(encoding=self.encoding, errors=self.errors, newline="")

    def start(self) -> str:
        with self.open() as stream:
            return stream.read(BLOCK // 4)


def wide_encoding(start: bytes) -> str | None:
    for mark, encoding in MARKS.items():
        if start.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows by the zero byte in each Latin letter, digit and separator.
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 and min(even, odd) < max(even, odd) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def is_utf8(file: Path) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        with file.open("rb") as stream:
            while block := stream.read(BLOCK):
                decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Decode only the byte that is not UTF-8, since files get pasted together from both."""
    assert isinstance(error, UnicodeDecodeError)
    byte = error.object[error.start : error.start + 1]
    return byte.decode("cp1252", "ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error(AS_WINDOWS_1252, as_windows_1252)
