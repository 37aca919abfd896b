"""Reads named columns from a CSV file as people and spreadsheets save it.

The encoding, the separator, the decimal mark and the header's line are worked out from the file.
What cannot be worked out raises `DataError`, which names the line.
"""

import codecs
import csv
import io
import math
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

SEPARATORS = ",;\t| "
HEADER_SEARCH_ROWS = 200
MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}

Row = tuple[int, list[str]]  # A line number and its cells.


class DataError(ValueError):
    """The data cannot be used, for the reason given."""


@dataclass(frozen=True)
class Column:
    """A column to read: its accepted headings, best first, and the range of its numbers."""

    headings: Sequence[str]
    low: float = -math.inf
    high: float = math.inf
    is_label: bool = False


def read_columns(path: Path, columns: Sequence[Column]) -> list[np.ndarray]:
    """Returns an array for each column: strings for labels, and otherwise float64.

    Rows that lack one of the values are left out, with a note on standard error.

    Raises:
        DataError: The file is unreadable, lacks a column, or holds a doubtful value.
    """
    try:
        text = _decode(path.read_bytes())
        header, body, separator = _find_header(text, columns)
        rows = _select(body, header, columns)
        return _convert(rows, columns, separator)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}.") from None
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    if b"\0" in content:
        raise DataError("this is not a text file. Unpack an archive, or save a workbook as CSV.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _rows(text: str, separator: str) -> Iterator[Row]:
    """Yields the rows that are not blank."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for raw in reader:
            cells = [cell.strip(" \t\n\xa0\x1a\ufeff") for cell in raw]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"line {line} is not CSV, or leaves a quote open ({error}).") from None


def _plain(heading: str) -> str:
    """'Pressure (mmHg)' and 'pressure_mmHg' are the same heading."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def _position(column: Column, header: Row) -> int | None:
    line, cells = header
    plain = [_plain(cell) for cell in cells]
    for heading in map(_plain, column.headings):
        if plain.count(heading) > 1:
            raise DataError(f"line {line} has two columns named {cells[plain.index(heading)]!r}.")
        if heading in plain:
            return plain.index(heading)
    return None


def _find_header(text: str, columns: Sequence[Column]) -> tuple[Row, Iterator[Row], str]:
    """Returns the first row that names every column, the rows after it, and their separator."""
    nearest: tuple[Row, Sequence[Column]] | None = None
    for separator in SEPARATORS:
        rows = _rows(text, separator)
        for row in islice(rows, HEADER_SEARCH_ROWS):
            absent = [column for column in columns if _position(column, row) is None]
            if not absent:
                return row, rows, separator
            if nearest is None or len(absent) < len(nearest[1]):
                nearest = row, absent
    if nearest is None:
        raise DataError("the file is empty.")
    (line, cells), absent_columns = nearest
    wanted = ", and none headed ".join(" or ".join(map(repr, c.headings)) for c in absent_columns)
    raise DataError(f"there is no column headed {wanted}. Line {line} has {str(cells)[:200]}.")


def _select(body: Iterator[Row], header: Row, columns: Sequence[Column]) -> list[Row]:
    """Keeps the cells of `columns`, in the rows that have them all."""
    positions = [p for column in columns if (p := _position(column, header)) is not None]
    headings = header[1]
    width = max(i for i, heading in enumerate(headings) if heading) + 1
    rows, incomplete, lacking = [], [], []
    for line, cells in body:
        is_comment = cells[0].startswith("# " if len(cells) >= width else "#")
        if is_comment or cells == headings:  # Joined files repeat their header.
            continue
        if len(cells) < width or any(cells[width:]):
            raise DataError(
                f"line {line} should have {width} cells, as the header has, but holds "
                f"{str(cells)[:200]}."
            )
        if absent := [headings[p] for p in positions if cells[p].casefold() in MISSING]:
            incomplete.append(line)
            lacking.append(absent[0])
        else:
            rows.append((line, [cells[position] for position in positions]))
    if not rows:
        lack = f": line {incomplete[0]} has no {lacking[0]!r}" if incomplete else ""
        raise DataError(f"no complete row follows the header on line {header[0]}{lack}.")
    if incomplete:
        note = f"Rows left out for a missing value: {len(incomplete)}, from line {incomplete[0]}."
        print(note, file=sys.stderr)
    return rows


def _parse(cells: Sequence[str], mark: str) -> np.ndarray:
    """Reads numbers whose decimal mark is `mark`. What is not one gives NaN."""
    grouping = "[" + ("," if mark == "." else ".") + "' \xa0\u202f\u2019]"
    whole = rf"[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+|\d+"
    number = re.compile(rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?")
    values = {}
    for cell in set(cells):
        signed = cell.replace("\N{MINUS SIGN}", "-")
        is_number = number.fullmatch(signed)
        values[cell] = re.sub(grouping, "", signed).replace(mark, ".") if is_number else "nan"
    return np.array([float(values[cell]) for cell in cells])


def _read_numbers(lines: Sequence[int], table: list[Sequence[str]], separator: str) -> np.ndarray:
    """Reads columns of numbers with the one decimal mark that suits them."""
    point, comma = (np.array([_parse(cells, mark) for cells in table]) for mark in ".,")
    point_failures, comma_failures = np.isnan(point).sum(), np.isnan(comma).sum()
    if point_failures == comma_failures == 0 and separator != ",":
        for row, column in np.argwhere(point.T != comma.T)[:1]:
            raise DataError(
                f"line {lines[row]}: {table[column][row]!r} could be {point[column, row]:g} or "
                f"{comma[column, row]:g}. Save the file with commas between its cells, and "
                "decimal points."
            )
    return comma if comma_failures < point_failures else point


def _convert(rows: list[Row], columns: Sequence[Column], separator: str) -> list[np.ndarray]:
    lines = [line for line, _ in rows]
    table: list[Sequence[str]] = list(zip(*(cells for _, cells in rows), strict=True))
    arrays = [np.array(cells) for cells in table]
    numeric = [i for i, column in enumerate(columns) if not column.is_label]
    numbers = _read_numbers(lines, [table[i] for i in numeric], separator)
    for i, values in zip(numeric, numbers, strict=True):
        column = columns[i]
        is_valid = np.isfinite(values) & (column.low <= values) & (values <= column.high)
        if not is_valid.all():
            row = int(np.argmin(is_valid))
            fault = "is not a number, as the rest of the file writes them"
            if np.isfinite(values[row]):
                fault = f"is not between {column.low:g} and {column.high:g}"
            cell = table[i][row][:40]
            raise DataError(f"line {lines[row]}: the {column.headings[0]} {cell!r} {fault}.")
        arrays[i] = values
    return arrays
