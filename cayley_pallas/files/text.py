"""Decodes a text file as people save it, and says where in it something is wrong."""

import codecs
import os
import re

from cayley_pallas.errors import InputError
from cayley_pallas.files.paths import AnyPath, reading

MAX_FILE_BYTES = 256 * 2**20

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_NOT_TEXT = (
    (b"PK\x03\x04", "a zip archive or a workbook; unpack it, or save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"),
    (b"\x1f\x8b", "compressed with gzip; unpack it first"),
)
# Invisible characters that editors and web pages leave behind.
_REPLACEMENTS = (("\r\n", "\n"), ("\r", "\n"), ("\ufeff", ""), ("\u200b", ""), ("\xa0", " "))
# What comes along with text that is copied from a terminal or from Markdown.
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)


def line_error(path: AnyPath, line: int, message: str) -> InputError:
    return InputError(f"{path}, line {line}: {message}")


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def read_text(path: AnyPath) -> str:
    """The text of a file in UTF-8, UTF-16, UTF-32 or Windows-1252, with `\\n` line ends."""
    with reading(path) as file:
        # A pipe has no size to ask for, so it is read until it passes the limit.
        size = os.fstat(file.fileno()).st_size if file.seekable() else 0
        data = b"" if size > MAX_FILE_BYTES else file.read((size or MAX_FILE_BYTES) + 1)
        if max(size, len(data)) > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    for signature, what in _NOT_TEXT:
        if data.startswith(signature):
            raise InputError(f"{path} is not text: it is {what}")
    text = _decode(data, path)
    for old, new in _REPLACEMENTS:
        text = text.replace(old, new)
    text = _COLOUR_CODE.sub("", _FENCE.sub("", text) if "```" in text else text)
    text = text.rstrip("\x1a\0")  # The end-of-file marks of old programs.
    if "\0" in text:
        raise line_error(path, line_at(text, text.index("\0")), "this is binary data, not text")
    if not text or text.isspace():
        raise InputError(f"{path} is empty")
    return text


def _decode(data: bytes, path: AnyPath) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None:
        # Without a mark, UTF-16 shows itself by the zero beside each ASCII character.
        even, odd = data[0:400:2], data[1:400:2]
        if 2 * odd.count(0) > len(odd):
            encoding = "utf-16-le"
        elif 2 * even.count(0) > len(even):
            encoding = "utf-16-be"
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding is None:
            return data.decode("cp1252", errors="replace")
        good = data[: error.start].decode(encoding, errors="replace")
        message = f"the text is not valid {encoding.upper()} from here on"
        raise line_error(path, line_at(good, len(good)), message) from None
