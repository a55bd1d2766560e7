"""Reading a table of any format without changing a cell."""

from pathlib import Path

import pyarrow as pa

from dpshrink.tables.read_text import read_text
from dpshrink.tables.read_workbook import read_workbook
from dpshrink.tables.table import Header, Table, TableError, check_rows, file_format


def read_table(path: Path, header: Header, encoding: str | None = None, sheet: str | None = None) -> Table:
    if not path.is_file():
        raise TableError(f"{path} is not a plain file" if path.exists() else f"there is no file {path}")
    kind = file_format(path)
    if kind == "parquet":
        return _read_parquet(path)
    if kind == "workbook":
        return read_workbook(path, header, sheet)
    if kind == "stata":
        return _read_stata(path)
    return read_text(path, header, encoding)


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path)
    check_rows(file.metadata.num_rows)
    if "period[" in str(file.schema_arrow.pandas_metadata):
        import pandas as pd

        pa.array(pd.period_range("2000", periods=1))  # pandas teaches Arrow its periods on first use
        file = pq.ParquetFile(path)
    table = file.read()
    return Table(table.column_names, table.columns, schema=table.schema)


def _read_stata(path: Path) -> Table:
    """pandas refuses value labels that repeat, so they are put in here. They may cover only some of the numbers."""
    from pandas.io.stata import StataReader

    try:
        with StataReader(path, convert_categoricals=False) as reader:
            frame, labels = reader.read(), reader.value_labels()
    except Exception as error:  # a damaged file raises whatever its bytes lead to
        raise TableError(f"{path} is not a Stata file that pandas can read: {error}") from None
    for name, label_set in zip(frame, reader._lbllist, strict=True):  # nothing public says which column has which set
        if label_set in labels and frame[name].dtype.kind in "iuf":
            unlabelled = {value: str(value).removesuffix(".0") for value in frame[name].dropna().unique()}
            frame[name] = frame[name].map(unlabelled | labels[label_set])
    return Table(list(frame), pa.Table.from_pandas(frame, preserve_index=False).columns)
