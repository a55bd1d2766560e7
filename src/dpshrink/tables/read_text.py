"""Reading delimited text. The header is the first row that has the wanted columns, under any delimiter."""

import csv
import gzip
import itertools
import logging
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dpshrink.tables.table import HEADER_SEARCH, Table, TableError, check_rows, header_rank

_log = logging.getLogger(__name__)

_DELIMITERS = "\t;,| "
_CHUNK = 5_000  # rows


def read_text(path: Path, wanted: Sequence[str], encoding: str) -> Table:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    csv.field_size_limit(1 << 24)
    try:
        with opener(path, "rb") as raw:
            lines = -HEADER_SEARCH
            while block := raw.read(1 << 24):
                check_rows(lines := lines + block.count(b"\n"))
        with opener(path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="") as file:
            head = list(itertools.islice(file, HEADER_SEARCH))
            if not "".join(head).strip():
                raise TableError(f"{path} is empty")
            at, delimiter = _find_header(head, wanted)
            try:
                return _read_rows(_numbered(file, at, delimiter, head[at], quoting=True), delimiter, head[at + 1 :])
            except csv.Error as error:
                if delimiter != "\t":
                    raise TableError(f"{error}; is a quotation mark missing?") from None
            # Between tabs, quotation marks are often just text.
            return _read_rows(_numbered(file, at, delimiter, head[at], quoting=False), delimiter, head[at + 1 :])
    except UnicodeError:
        raise TableError(f"{path} is not {encoding} text; name its --encoding, such as cp1252 or utf-16") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise TableError(f"{path} is not a whole gzip file: {error}") from None


def _find_header(head: list[str], wanted: Sequence[str]) -> tuple[int, str]:
    def rank(candidate: tuple[int, str]) -> tuple:
        at, delimiter = candidate
        row = next(csv.reader(head[at : at + 3], delimiter=delimiter, skipinitialspace=True), [])
        found, cells = header_rank(row, wanted)
        # A comment or a title may name the columns too, so it is the header only where nothing else will do.
        return found, not head[at].startswith("#"), delimiter != " ", cells

    return max(itertools.product(range(len(head)), _DELIMITERS), key=rank)


def _numbered(file: Any, skip: int, delimiter: str, header: str, quoting: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row from the header on, with its line number."""
    file.seek(0)
    reader = csv.reader(
        itertools.islice(file, skip, None),
        delimiter=delimiter,
        skipinitialspace=delimiter == " " or bool(re.search(f'[{delimiter}] +"', header)),
        quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
        strict=True,
    )
    line = skip
    try:
        for row in reader:
            before, line = line, skip + reader.line_num
            if line > before + 1 and delimiter == "\t" and any("\t" in cell for cell in row):
                raise csv.Error("a quoted cell holds whole rows")
            yield line, row
    except csv.Error as error:
        raise csv.Error(f"line {line + 1}: {error}") from None


def _read_rows(numbered: Iterator[tuple[int, list[str]]], delimiter: str, first_lines: list[str]) -> Table:
    _, names = next(numbered)
    # In a table of one column, "" is a missing value. Elsewhere, a row of nothing is no row.
    filled = ((line, row) for line, row in numbered if "".join(row).strip() or (len(names) == 1 and row == [""]))
    chunks: list[list[pa.Array]] = []
    lines = [np.empty(0, int)]
    while chunk := list(itertools.islice(filled, _CHUNK)):
        numbers, rows = zip(*chunk, strict=True)
        if not chunks and _has_row_names(names, rows, delimiter, first_lines):
            names = ["", *names]
        for line, row in chunk:
            if len(row) != len(names):
                if "".join(row[len(names) :]).strip():
                    raise TableError(f"line {line} has {len(row)} fields, but the header has {len(names)}")
                row[:] = (row + [""] * len(names))[: len(names)]
        lines.append(np.array(numbers))
        _log.info("reading line %s", f"{numbers[-1]:,}")
        chunks.append([pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)])
    columns = [pa.chunked_array([chunk[at] for chunk in chunks], pa.string()) for at in range(len(names))]
    keep = [at for at, name in enumerate(names) if name.strip() or columns[at].unique().to_pylist() != [""]]
    return Table([names[at] for at in keep], [columns[at] for at in keep], np.concatenate(lines), delimiter)


def _has_row_names(names: list[str], rows: Sequence[list[str]], delimiter: str, first_lines: list[str]) -> bool:
    """R leaves its row names out of the header. Between commas, an unquoted extra field may be a decimal comma."""
    quoted = next((line for line in first_lines if line.strip()), "").startswith('"')
    possible = all(len(row) == len(names) + 1 for row in rows) and (delimiter != "," or quoted)
    if possible and not any(row[-1].strip() for row in rows):
        raise TableError(
            "every row has one field more than the header, and the last is empty. If rows start with a row name, "
            "start the header with a name for it; if they just end in a delimiter, end the header with one too"
        )
    return possible
