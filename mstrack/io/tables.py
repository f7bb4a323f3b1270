"""Parsing delimited text as spreadsheets save it."""

import csv
import io
import itertools
import re
import reprlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from mstrack.io.paths import check_input

MAX_BYTES = 500_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 16_384  # as in a spreadsheet
MAX_HEADER_LINE = 30  # lines; a title and notes may come first
_SEPARATORS = ",;\t|"
_SYNONYMS = {"width": "w", "height": "h", "tracked from": "tracked_from"}
_INCOMPATIBLE_QUALIFIER = re.compile(r"cent|mid|%")  # "X (px)" is x, but "X (center)" and "X (%)" are not


def check_file_size(path: Path, limit: int = MAX_BYTES) -> None:
    check_input(path)
    if path.stat().st_size > limit:
        raise ValueError(
            f"{path} is past the limit of {limit // 10**6} MB: check that it is the right file, or split it"
        )


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    check_file_size(path, limit)
    return decode_text(path, path.read_bytes())


def decode_text(path: Path, content: bytes) -> str:
    """Decode the `content` of the file at `path`, with universal newlines."""
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise ValueError(f'{path} is not UTF-8 text: save it as UTF-8 ("CSV UTF-8" in a spreadsheet)') from None


def split_lines(text: str) -> list[str]:
    """Split `text` into lines. Past the row limit, the last item contains the remaining text."""
    return text.rstrip().split("\n", MAX_HEADER_LINE + MAX_ROWS)


def split_rows(path: Path, lines: list[str], separator: str, start: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Yield the 1-based line number and the cells of each nonempty row, starting at `lines[start]`."""
    if len(lines) - start > MAX_ROWS:
        raise ValueError(f"{path} is past the limit of {MAX_ROWS:,} rows: split it")
    if any(text.count(separator) >= MAX_COLUMNS for text in lines):
        raise ValueError(f"{path} is past the limit of {MAX_COLUMNS:,} columns: is it a table?")
    # Only an unclosed quote makes a row extend into the last, empty line.
    terminated_lines = (f"{text}\n" for text in itertools.chain(lines[start:], [""]))
    reader, line = csv.reader(terminated_lines, delimiter=separator, skipinitialspace=True), start + 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                if start + reader.line_num > len(lines):
                    raise ValueError(f"{path}, row {line}: a quotation mark is never closed")
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, row {line}: {error}. Is a quotation mark never closed?") from None


def parse_table(path: Path, lines: list[str], required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line number and its cells by lowercase column name. Missing `required` cells are empty."""
    header_line, separator, names = _find_header(path, lines, required)
    blanks = dict.fromkeys(required, "")
    for line, row in split_rows(path, lines, separator, header_line):
        if any(row[len(names) :]):
            raise ValueError(f"{path}, row {line} has more cells than the header: quote any that hold {separator!r}")
        cells = blanks | dict(zip(names, row, strict=False))
        is_number = cells[required[0]].isdecimal()  # a shortcut; concatenated files repeat the header
        if is_number or any(_normalize_column_name(cells[name]) != name for name in required):
            yield line, cells


def _normalize_column_name(cell: str) -> str:
    name, *qualifier = re.split(r"[(\[]", cell.lower(), maxsplit=1)
    name = name.strip().lstrip("\ufeff")
    return cell if qualifier and _INCOMPATIBLE_QUALIFIER.search(qualifier[0]) else _SYNONYMS.get(name, name)


def _find_header(path: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    """Return the line number, separator and column names of the line that has the most `required` names."""
    candidates = (
        (line, separator, [_normalize_column_name(cell) for cell in cells])
        for line, text in enumerate(lines[:MAX_HEADER_LINE], 1)
        for separator in _SEPARATORS
        for cells in csv.reader([text[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    )
    line, _, names = best = max(candidates, key=lambda candidate: len({*required} & {*candidate[2]}))
    if missing := [name for name in required if name not in names]:
        raise ValueError(f"{path}, row {line}: no column {missing[0]!r}. The header needs {','.join(required)}")
    if duplicates := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"{path}, row {line}: there are two columns named {reprlib.repr(duplicates[0])}")
    return best
