"""`dpshrink init`: make a folder that runs the installed workflow."""

from pathlib import Path

from dpshrink.cli.arguments import Commands
from dpshrink.study import ROOT

# The user's to edit. The rules are not copied, so that an upgrade of the package brings its own.
_COPIED = ("config/*", "envs/peers.yaml", "profiles/*/*")
# The copies that version 0.1.0 made, and that would still be used in place of the installed ones.
_REPLACED = ("Snakefile", "envs/dpshrink.yaml")


def register(commands: Commands) -> None:
    init = commands.add_parser("init", help="lay out the Snakemake workflow in a folder, overwriting nothing")
    init.set_defaults(run=run)
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument("--upgrade", action="store_true", help="first set aside the rules that dpshrink 0.1.0 copied")


def run(folder: Path, upgrade: bool = False) -> list[str]:
    """Write the files that `folder` does not have already. Return a summary."""
    lines = _set_aside(folder) if upgrade else []
    sources = {folder / "Snakefile": ROOT / "workflow" / "project.smk"}
    sources |= {folder / path.relative_to(ROOT): path for pattern in _COPIED for path in sorted(ROOT.glob(pattern))}
    written = 0
    for target, source in sources.items():
        if target.exists() or target.is_symlink():
            lines.append(f"Kept the existing {target}.")
        elif source.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(source.read_bytes())
            written += 1
    if _has_copied_rules(folder):
        lines.append("That Snakefile runs the rules of dpshrink 0.1.0. Add --upgrade to replace it.")
    return [
        *lines,
        f"Wrote {written} files to {folder}. There, try: snakemake --cores 2 --configfile config/quick.yaml",
    ]


def _has_copied_rules(folder: Path) -> bool:
    snakefile, rules = folder / "Snakefile", folder / "workflow" / "rules" / "common.smk"
    if not (snakefile.is_file() and rules.is_file()):
        return False
    return b"rules/common.smk" in snakefile.read_bytes() and b"import Pipeline" in rules.read_bytes()


def _set_aside(folder: Path) -> list[str]:
    if not _has_copied_rules(folder):
        return ["There is nothing to upgrade."]
    moves = {folder / name: folder / f"{name}.0.1.0" for name in _REPLACED if (folder / name).exists()}
    for backup in moves.values():
        if backup.exists():
            raise FileExistsError(f"{backup} is in the way")
    for path, backup in moves.items():
        path.rename(backup)
    lines = [f"Renamed {path} to {backup.name}; carry over anything that you added." for path, backup in moves.items()]
    return [*lines, "The copies in workflow/ and scripts/ are no longer used."]
