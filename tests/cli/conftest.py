from pathlib import Path

import pandas as pd
import pyarrow.csv
import pytest

from dpshrink.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command on a file, or on columns. Return its table and summary, or with `code`, its error."""
    monkeypatch.chdir(tmp_path)

    def command(columns, options="", code=0, name="fit"):
        source = columns if isinstance(columns, Path) else Path("in.csv")
        if source is not columns:
            pd.DataFrame(columns).to_csv(source, index=False)
        assert main([*name.split(), str(source), "-o", "out.csv", *options.split()]) == code, capsys.readouterr()
        printed = capsys.readouterr()
        return printed.err if code else (pyarrow.csv.read_csv("out.csv").to_pandas(), printed.out)

    return command
