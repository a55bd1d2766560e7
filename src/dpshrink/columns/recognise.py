"""Recognise a known tool's table, and merge its layout with the options that were given."""

import fnmatch
import re
from dataclasses import replace
from itertools import chain

from dpshrink.columns.source import Source
from dpshrink.options.declared import ERRORS, Columns, as_arguments, flag
from dpshrink.options.layouts import LAYOUTS, TERM_COLUMN, VARIANT_TERM, Layout
from dpshrink.tables.numbers import Numbers
from dpshrink.tables.table import Header, Table, TableError, as_text, listing

_ALIKE = 0.1  # tuned: the relative gap between two tests of one effect, such as Wald's and the likelihood ratio


def header_of(given: Columns, named: str | None) -> Header:
    """What to look for in the file."""
    if given.estimate is not None or given.count is not None or named == "none":
        return Header(given.wanted)
    if named is not None:
        return Header(given.wanted, [Columns(**reading).measured for reading in LAYOUTS[named].readings])
    return Header(given.wanted, [layout.marks for layout in LAYOUTS.values()])


def find_layout(numbers: Numbers, given: Columns, named: str | None) -> tuple[Layout, Columns] | None:
    """The layout that speaks of the given estimates, or of any if none are given, and its reading of this table."""
    table = numbers.table
    if named == "none" or given.count is not None:
        return None
    layouts = [LAYOUTS[named]] if named else [own for own in LAYOUTS.values() if table.has(*own.marks)]
    for layout in layouts:
        readings = [Columns(**reading) for reading in layout.readings]
        _check_refusals(table, layout, given, readings)
        for reading in readings:
            is_filled = all(table.has(name) and numbers.has_values(table.find(name)) for name in reading.measured)
            if is_filled and (given.estimate is None or _same(table, given.estimate, reading.estimate)):
                return layout, reading
    if layouts and given.estimate is None:
        needs = " or ".join(listing(Columns(**reading).measured) for reading in layouts[0].readings)
        raise TableError(
            f"{layouts[0].tool}'s table has values in {needs}, and this one does not: give --estimate and its error. "
            f"Its columns are {listing(table.names)}"
        )
    return None


def merge(given: Columns, reading: Columns, sample: Source, tool: str) -> Columns:
    """The given options win. But a tool's other columns may test something else, so they must agree with its own."""
    tools = given.without(*ERRORS).over(reading)
    if given.error is None:
        return tools
    users, df = replace(given, estimate=tools.estimate, ratio=tools.ratio), sample.df(tools)
    for squared in (False, True) if given.statistic is not None and given.squared is None else (given.squared,):
        if sample.size(replace(users, squared=squared), df).agrees(sample.size(tools, df), _ALIKE):
            # It is the tool's statistic in another form, so it has the same noise. Only the tool's form gives the df.
            return tools if tools.df_from else replace(users, squared=squared, moderated=tools.moderated)
    name = given.error_columns[0]
    if given.error not in ("se", "variance") and not is_trusted(sample.table, given, name):
        raise TableError(
            f"the column {name!r} is not {tool}'s test of {tools.estimate!r} alone against 0: it may be one-sided, "
            f"adjusted, or of a threshold or of several terms. Leave out {flag(given.error)}, or give --trust {name!r}"
        )
    return users


def describe_choice(tool: str | None, given: Columns, chosen: Columns) -> list[str]:
    """A line with the options that were not given, but chosen."""
    added = {name: value for name, value in chosen.given().items() if value and value != getattr(given, name)}
    options = " ".join(argument.replace("=", " ", 1) for argument in as_arguments(added))
    if tool is not None:
        return [f"Read as {tool}'s table" + (f", with {options}." if options else ".")]
    return [f"By what its columns hold, the table is read with {options}."] if options else []


def mixed_terms(table: Table, columns: Columns) -> list[str]:
    """The terms of a genetic model that the table mixes, and that the options would pool."""
    if TERM_COLUMN not in table.names or any(_same(table, name, TERM_COLUMN) for name in columns.by + columns.trust):
        return []
    terms = as_text(table.columns[table.find(TERM_COLUMN)]).unique().to_pylist()
    return terms if len(terms) > 1 and any(map(is_variant_term, terms)) else []


def is_variant_term(term: str) -> bool:
    return re.fullmatch(VARIANT_TERM, term) is not None


def is_trusted(table: Table, columns: Columns, name: str) -> bool:
    return any(_same(table, name, trusted) for trusted in columns.trust)


def _check_refusals(table: Table, layout: Layout, given: Columns, readings: list[Columns]) -> None:
    """They hold unless the user brings an error that is not the tool's, or vouches for the tool's."""
    is_vouched = any(is_trusted(table, given, name) for name in given.measured)
    for has, lacks, reason in layout.refusals:
        found = [fnmatch.filter(table.names, pattern) for pattern in has]
        own = [*layout.marks, *chain(*found), *chain(*(reading.measured for reading in readings))]
        is_tools = all(any(_same(table, name, other) for other in own) for name in given.error_columns)
        if all(found) and not any(map(table.has, lacks)) and is_tools and not is_vouched:
            raise TableError(f"this is {layout.tool}'s table, and {reason}. If that is not so, give --layout none")


def _same(table: Table, name: str, other: str | None) -> bool:
    return other is not None and table.has(other) and table.find(name) == table.find(other)
