"""CSV files as spreadsheets save them, and as they can safely open them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, product
from pathlib import Path
from typing import IO

from pipeline.errors import HistoshiftError

MAX_BYTES, MAX_LINE = 4 << 30, 1 << 17
_LINES_ABOVE_HEADER = 20
# Text that a spreadsheet would run as a formula gets an apostrophe. Signed numbers need none.
_FORMULA = r"'*(?![+-][\d.]+\Z)[=+\-@\t\r]"
_NEEDS_QUOTE = re.compile(_FORMULA)
_HAS_QUOTE = re.compile(f"'{_FORMULA}")


def rows_by_value[Value](column: Iterable[Value]) -> dict[Value, list[int]]:
    rows: dict[Value, list[int]] = {}
    for row, value in enumerate(column):
        rows.setdefault(value, []).append(row)
    return rows


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [
                f"'{cell}" if isinstance(cell, str) and _NEEDS_QUOTE.match(cell) else cell
                for cell in row
            ]
            for row in chain([header], rows)
        )


def read_table(
    file: IO[bytes], name: Path, columns: Sequence[str], aliases: Sequence[str] = ()
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line number and its text in `columns`; only the first must exist.

    `aliases` are other names for that first column.
    """
    if name.is_file() and name.stat().st_size > MAX_BYTES:
        raise HistoshiftError(f"{name} is over {MAX_BYTES >> 30} GiB. Split it into several.")
    text = _lines(io.TextIOWrapper(file, encoding="utf-8-sig", newline=""), name)
    try:
        top = list(islice(text, _LINES_ABOVE_HEADER))
        skipped, delimiter, first = _find_header(top, name, [columns[0], *aliases])
        rows = csv.reader(
            chain(top[skipped:], text), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        header = [columns[0] if one == first else one for one in _names(next(rows))]
        if twice := [column for column in columns if header.count(column) > 1]:
            raise HistoshiftError(f"{name} has two columns named '{twice[0]}'. Rename one.")
        for row in rows:
            cells = [_unquote(cell.strip("\0").strip()) for cell in row]
            line = skipped + rows.line_num
            if any(cells[len(header) :]):
                raise HistoshiftError(
                    f"Line {line} of {name} has more cells than the header. Put double quotes "
                    f"around any text that holds {delimiter!r}."
                )
            if any(cells):
                values = dict(zip(header, cells, strict=False))
                yield line, {column: values.get(column, "") for column in columns}
    except UnicodeDecodeError:
        raise HistoshiftError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise HistoshiftError(f"{name} is not valid CSV ({error}). Check its quotes.") from None


def _lines(text: IO[str], name: Path) -> Iterator[str]:
    while line := text.readline(MAX_LINE + 1):
        if len(line) > MAX_LINE:
            raise HistoshiftError(
                f"{name} has a line of over {MAX_LINE:,} characters. Is it a CSV file?"
            )
        yield line


def _find_header(lines: list[str], name: Path, wanted: Sequence[str]) -> tuple[int, str, str]:
    for number, line in enumerate(lines):
        splits = {mark: next(csv.reader([line], delimiter=mark), []) for mark in ",;\t"}
        for column, (mark, cells) in product(wanted, splits.items()):
            if column in _names(cells):
                return number, mark, column
    raise HistoshiftError(
        f"{name} has no '{wanted[0]}' column. Give it a header row that names one, with commas, "
        "semicolons or tabs between the columns."
    )


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells]


def _unquote(cell: str) -> str:
    return cell[1:] if _HAS_QUOTE.match(cell) else cell
