"""Text for people to read."""

import os
from typing import Any


def is_terminal(stream: Any) -> bool:
    """Whether a stream can take colours and redrawn lines."""
    return hasattr(stream, "isatty") and stream.isatty() and os.environ.get("TERM") != "dumb"


def short_count(value: float) -> str:
    """Three digits and an SI prefix, such as `12.3 M`."""
    for prefix in ("", " k", " M", " G"):
        if value < 999.5:
            return f"{value:.3g}{prefix}"
        value /= 1000
    return f"{value:,.0f} T"


def printable(text: str) -> str:
    """Users' text without the line breaks and escape codes that a terminal would obey."""
    return "".join(char if char.isprintable() else " " for char in text)
