"""The `dpshrink` command. Each subcommand imports what it needs as it runs, so that --help is instant."""

import argparse
import io
import sys
from collections.abc import Sequence

from dpshrink import __version__
from dpshrink.cli import apply, fit, init, prune, replay, status


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    run, show_traceback = options.pop("run"), options.pop("show_traceback", False)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a letter of a group's name
    try:
        print("\n".join(run(**options)))
    except (ValueError, OSError) as error:
        if show_traceback:
            raise
        print(f"dpshrink: error: {error}", file=sys.stderr)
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
    for command in (fit, apply, init, status, prune, replay):
        command.register(commands)
    return parser
