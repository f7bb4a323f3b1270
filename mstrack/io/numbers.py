"""Parsing numbers with the decimal marks and thousands separators of any locale."""

import re
import reprlib
from pathlib import Path
from typing import Self

from mstrack.io.tables import MAX_HEADER_LINE

_PLAIN = re.compile(r"[-+]?(?:\d+|\d*([.,])\d+|\d+[.,])(?:[eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([,.'’ \xa0\u202f])\d{3}(?:(?!\1)([.,])\d+)?", re.ASCII)
_AMBIGUOUS = re.compile(r"-?(?:[1-9]|1\d)[.,]\d{3}")  # also a plausible pixel count if the mark is for thousands


class NumberParser:
    """Parses the numbers of one file. "1,234" and "1.234" are decimals only if another number confirms the mark."""

    def __init__(self, default_mark: str) -> None:
        """Use `default_mark`, which may be empty, as the decimal mark if no number in the file confirms one."""
        self._default_mark = default_mark
        self._confirmed_marks: set[str] = set()
        self._ambiguous_cells: dict[str, str] = {}

    @classmethod
    def for_lines(cls, lines: list[str]) -> Self:
        """Create a parser for `lines`. Semicolons or tabs, which accompany decimal commas, leave it no default mark."""
        return cls("" if any(";" in line or "\t" in line for line in lines[:MAX_HEADER_LINE]) else ".")

    def read(self, text: str, name: str, line: int) -> float:
        """Parse `text`. The column `name` and the `line` number are for error messages."""
        if text.isascii() and (text.replace(".", "", 1) if "." in self._confirmed_marks else text).isdecimal():
            return float(text)  # the usual case, at a third of the time
        digits = text.replace("−", "-")
        if plain := _PLAIN.fullmatch(digits):
            mark = plain[1]
        elif grouped := _GROUPED.fullmatch(digits):
            digits, mark = digits.replace(grouped[1], ""), grouped[2]
        else:
            raise ValueError(f"{name} is {reprlib.repr(text)}, which is not a number")
        if mark and _AMBIGUOUS.fullmatch(digits):
            self._ambiguous_cells.setdefault(mark, f"row {line}: {name} is {text!r}")
        elif mark:
            self._confirmed_marks.add(mark)
        return float(digits.replace(",", "."))

    def check_decimal_mark(self, path: Path) -> None:
        """Raise ValueError if a number is still ambiguous. Call it after the last `read`."""
        for mark, cell in self._ambiguous_cells.items():
            if mark not in (self._confirmed_marks or {self._default_mark}):
                raise ValueError(
                    f"{path}, {cell}, where {mark!r} could mean thousands or decimals: leave it out, or add a last 0"
                )


def parse_integer(text: str, name: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,15})(?:[.,]00?)?", text)):
        raise ValueError(f"{name} is {reprlib.repr(text)}: write a whole number from 0, with no separators")
    return int(match[1])
