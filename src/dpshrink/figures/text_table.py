"""A table of plain text, written as Markdown, LaTeX or HTML with nothing in it taken for markup."""

import html
import itertools
import math
import re
from dataclasses import dataclass

from dpshrink.figures import latex
from dpshrink.study.captions import write_caption

_ROWS_ON_A_PAGE = 30  # at 12 points in the article class, below a caption of five lines


@dataclass(frozen=True)
class TextTable:
    """Header rows over body rows. The first `stubs` columns name a row, and the rest hold numbers.

    In LaTeX, equal neighbours in a header row but the last share one heading.
    """

    header: list[list[str]]
    rows: list[list[str]]
    stubs: int = 1

    def markdown(self, caption: str) -> str:
        def escape(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&$#~])", r"\\\1", text).replace("\n", " ")

        names = [", ".join(filter(None, column)) for column in zip(*self.header, strict=True)]
        rule = ["---" if at < self.stubs else "--:" for at in range(len(names))]
        lines = [map(escape, names), rule, *(map(escape, row) for row in self.rows)]
        return (
            write_caption(caption, escape, "$`{}`$".format)
            + "\n\n"
            + "".join(f"| {' | '.join(line)} |\n" for line in lines)
        )

    def latex(self, caption: str, label: str = "") -> str:
        """A float, or for a long table several that share its number."""
        title = write_caption(caption, latex.escape, "${}$".format)
        first = rf"\caption{{{title}}}" + (rf"\label{{{label}}}" if label else "")
        later = r"\addtocounter{table}{-1}\caption[]{Continued.}"
        size = math.ceil(len(self.rows) / math.ceil(len(self.rows) / _ROWS_ON_A_PAGE)) if self.rows else 1
        pages = [self.rows[start : start + size] for start in range(0, len(self.rows), size)] or [[]]
        floats = [self._float(later if number else first, rows) for number, rows in enumerate(pages)]
        return "% Needs \\usepackage{booktabs,graphicx}\n" + "".join(floats)

    def _float(self, caption: str, body: list[list[str]]) -> str:
        def lines(rows: list[list[str]]) -> list[str]:
            return [" & ".join(map(latex.escape, row)) + r" \\" for row in rows]

        columns = "l" * self.stubs + "r" * (len(self.header[0]) - self.stubs)
        parts = [
            r"\begin{table}",
            r"\centering",
            rf"{caption}\smallskip",
            r"\setlength{\tabcolsep}{4pt}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            *map(self._spanning, self.header[:-1]),
            *lines(self.header[-1:]),
            r"\midrule",
            *lines(body),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(parts) + "\n"

    def _spanning(self, row: list[str]) -> str:
        cells, rules = [latex.escape(cell) for cell in row[: self.stubs]], ""
        first = self.stubs + 1
        for text, equal in itertools.groupby(row[self.stubs :]):
            width = len(list(equal))
            cells.append(rf"\multicolumn{{{width}}}{{c}}{{{latex.escape(text)}}}")
            if text:
                rules += rf"\cmidrule(lr){{{first}-{first + width - 1}}}"
            first += width
        return " & ".join(cells) + r" \\ " + rules

    def html(self, caption: str) -> str:
        def lines(rows: list[list[str]], tag: str) -> str:
            return "".join(
                f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in row)}</tr>\n" for row in rows
            )

        style = (
            "body{font:14px sans-serif;margin:2em}table{border-collapse:collapse}thead{border-bottom:1px solid}"
            "th,td{padding:.25em .6em;text-align:right;white-space:nowrap}"
            f"tr>:nth-child(-n+{self.stubs}){{text-align:left}}"
        )
        table = f"<table><thead>{lines(self.header, 'th')}</thead>{lines(self.rows, 'td')}</table>"
        title = write_caption(caption, html.escape, lambda formula: f"<code>{html.escape(formula)}</code>")
        return f'<!doctype html><meta charset="utf-8"><style>{style}</style><p>{title}</p>{table}\n'


def with_error(value: float, error: float) -> str:
    """`value (error)`, both rounded to the error's first two digits, or its first if it is a small fraction."""
    if math.isnan(value):
        return ""
    if not error > 0:
        return f"{float(f'{value:.4g}'):g}".replace("-", "−")
    place = -math.floor(math.log10(error))
    digits = max(0, place + (error > 0.02 * abs(value) or place <= 0))
    if max(abs(value), error) < 1e-3 and error < 1e-4:
        return f"{value:.1e} ({error:.0e})"
    return f"{value:.{digits}f} ({error:.{digits}f})".replace("-", "−")
