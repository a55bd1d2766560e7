"""The `dpshrink` command. Each subcommand imports what it needs as it runs, so that --help is instant."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from dpshrink import __version__
from dpshrink.cli import apply, draw, fit, init, pack, prune, replay, status
from dpshrink.collector import collect_seldom
from dpshrink.files import is_standard_output


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # the process is the command's own
        collect_seldom()
    options = vars(_parser().parse_args(arguments))
    run, show_traceback = options.pop("run"), options.pop("show_traceback", False)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a letter of a group's name
    try:
        lines = run(**options)
        has_table = any(isinstance(path, Path) and is_standard_output(path) for path in options.values())
        print("\n".join(lines), file=sys.stderr if has_table else sys.stdout)
    except (ValueError, OSError) as error:
        if show_traceback:
            raise
        print(f"dpshrink: error: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print("dpshrink: error: there is not enough memory for this", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("dpshrink: interrupted", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dpshrink", description="Shrink many noisy estimates by learning their prior."
    )
    parser.add_argument("--version", action="version", version=f"dpshrink {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (fit, apply, init, status, prune, replay, pack, draw):
        command.register(commands)
    return parser
