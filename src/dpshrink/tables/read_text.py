"""Reading delimited text. The header is the first row that has the wanted columns, under any delimiter."""

import csv
import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dpshrink.tables.table import (
    HEADER_SEARCH,
    Header,
    Table,
    TableError,
    check_rows,
    check_unpacked,
    compression,
    first_true,
    matching,
)

_DELIMITERS = "\t;,| "
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]  # what spreadsheets and R write
_BLOCK = 1 << 24  # bytes; no row may be longer
_FIRST_NUMBERS = ("baseMean", "logFC")  # the first columns of DESeq2, and of limma and edgeR
_LOOSE_QUOTE = re.compile(r'(^|\t)"(?!([^"\t]|"")*"(\t|\r?$))', re.MULTILINE)


def read_text(path: Path, header: Header, encoding: str | None) -> Table:
    text, encoding = _decoded(path, encoding)
    head = list(itertools.islice(io.StringIO(text[:_BLOCK], newline=""), HEADER_SEARCH))
    if not "".join(head).strip():
        raise TableError(f"{path} is empty")
    at, delimiter = _find_header(head, header)
    text = text[len("".join(head[:at])) :]
    if delimiter == " " or re.search(f'[{delimiter}] +"', head[at]):  # the spaces that align columns are not cells
        text = re.sub(rf'(?m)("[^"\n]*")|^ +| +(?=\r?$)|([{delimiter}]) +', r"\1\2", text)
    # Between tabs, quotation marks are often just text.
    quoted = '"' in text and not (delimiter == "\t" and _LOOSE_QUOTE.search(text))
    lines = io.StringIO(text[:_BLOCK], newline="")
    rows = csv.reader(lines, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE)
    names = next(rows)
    header_lines, body = rows.line_num, text[lines.tell() :]
    if _has_row_names(names, [row for row in itertools.islice(rows, 20) if any(row)], header.wanted, delimiter, body):
        names = ["", *names]
    del text, lines
    columns, numbers = _read_rows(body.encode(), len(names), delimiter, quoted, first_line=at + header_lines + 1)
    keep = [at for at, name in enumerate(names) if name.strip() or first_true(pc.not_equal(columns[at], "")) >= 0]
    return Table([names[at] for at in keep], [columns[at] for at in keep], numbers, delimiter, encoding=encoding)


def _decoded(path: Path, encoding: str | None) -> tuple[str, str]:
    content, lines = bytearray(), -HEADER_SEARCH
    try:
        with pa.OSFile(str(path)) as file, pa.input_stream(file, compression(path)) as stream:
            while block := stream.read(_BLOCK):
                check_rows(lines := lines + block.count(b"\n"))
                check_unpacked(path, len(content) + len(block), packed=file.tell())
                if len(block) == _BLOCK and b"\n" not in block and b"\r" not in block:
                    raise TableError(f"{path} has a line of over {_BLOCK >> 20} MB, which is the limit")
                content += block
    except OSError as error:
        raise TableError(f"{path} cannot be read whole: {error}") from None
    found = encoding or chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    try:
        return content.decode(found or "utf-8").removeprefix("\ufeff"), found or "utf-8"
    except UnicodeError:
        raise TableError(f"{path} is not {found or 'utf-8'} text; name its --encoding") from None


def _find_header(head: list[str], header: Header) -> tuple[int, str]:
    def rank(candidate: tuple[int, str]) -> tuple:
        at, delimiter = candidate
        row = next(csv.reader(head[at : at + 3], delimiter=delimiter, skipinitialspace=True), [])
        found, cells = header.rank(row)
        if not found:  # the widest row, for an error that lists the columns
            return found, cells > 1, delimiter != " ", cells
        # A comment or a title may name the columns too, so it is the header only where nothing else will do.
        return found, not head[at].startswith("#"), delimiter != " ", cells

    csv.field_size_limit(2 * _BLOCK)
    return max(itertools.product(range(len(head)), _DELIMITERS), key=rank)


def _has_row_names(names: list[str], rows: list[list[str]], wanted: Sequence[str], delimiter: str, body: str) -> bool:
    """R leaves its row names out of the header. The field too many could also be an unnamed last column."""
    if not rows or any(len(row) != len(names) + 1 for row in rows):
        return False
    has_last = any(row[-1].strip() for row in rows)
    if has_last and body[:1000].lstrip().startswith('"'):
        return True
    if has_last and delimiter == ",":  # a decimal comma, more likely
        return False
    if has_last and matching(_FIRST_NUMBERS, names[0]) and all(row[0].isdecimal() for row in rows):
        return True  # numbers of genes, such as Entrez's
    # Text under a name that must head numbers can only be a row name.
    if (
        not has_last
        or all(_is_number(row[0]) for row in rows)
        or not matching([*wanted[:1], *_FIRST_NUMBERS], names[0])
    ):
        raise TableError(
            "from the line after the header, every row has one field more than the header. If rows start with a row "
            "name, start the header with a name for it; otherwise end the header with one"
        )
    return True


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", cell.strip()) is not None


def _is_row(line: str, width: int) -> bool:
    """Whether a line without the table's delimiter is data all the same: cut short, or from another file."""
    return _is_number(line) or any(
        len(cells := line.split(other)) == width and sum(map(_is_number, cells)) > 1 for other in "\t;,|"
    )


def _read_rows(body: bytes, width: int, delimiter: str, quoted: bool, first_line: int) -> tuple[list, np.ndarray]:
    """The columns, and each row's line. Empty rows are dropped, and so are notes under the last row."""
    uneven: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven.append(row)
        return "skip"

    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.py_buffer(body + b"\n"),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            quote_char='"' if quoted else False,
            newlines_in_values=quoted,
            ignore_empty_lines=width == 1,  # otherwise they count, for the numbers of the lines
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    numbers = np.delete(np.arange(len(table) + len(uneven)), [row.number - 1 for row in uneven]) + first_line
    filled = np.full(len(table), width == 1)  # in a table of one column, "" is a missing value
    for column in table.columns:
        filled |= pc.not_equal(pc.utf8_trim_whitespace(column), "").to_numpy()
        if (
            quoted
            and (row := first_true(pc.match_substring_regex(column, rf"\n(.*[{delimiter}]){{{width - 1}}}"))) >= 0
        ):
            raise TableError(f"line {numbers[row]}: a quoted cell holds whole rows; is a quotation mark missing?")
    last = numbers[filled].max(initial=0)
    for row in uneven:
        line = row.number - 1 + first_line
        is_note = row.actual_columns == 1 and line > last and "\n" not in row.text.strip()
        if row.text.strip(f"{delimiter} \t") and (not is_note or _is_row(row.text, width)):
            hint = "; is a quotation mark missing?" if row.text.count('"') % 2 else ""
            raise TableError(f"line {line} has {row.actual_columns} fields, but the header has {width}{hint}")
    count = int(filled.sum())
    return (table[:count] if filled[:count].all() else table.filter(filled)).columns, numbers[filled]
