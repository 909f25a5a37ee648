"""Failures and counts, in words."""

import re


class Failure(Exception):
    """Something that the user can mend."""


def one_line(error: BaseException) -> str:
    """The cause of an error, without DuckDB's wrapping."""
    if isinstance(error, OSError) and error.strerror:
        return printable(
            f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        )
    if isinstance(error, Failure):
        return printable(str(error))
    line = next(iter(str(error).splitlines()), type(error).__name__)
    return printable(re.sub(r"^(?:[\w ]+ Error: )+(?:psi: )?", "", line))


def printable(text: str) -> str:
    """A file must not get to break a line, or to send commands to the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(words: list[str], conjunction: str) -> str:
    """Such as `a, b or c`."""
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last
