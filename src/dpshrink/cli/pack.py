"""`dpshrink pack`: put finished studies in one file, for a co-author or a journal."""

from pathlib import Path

from dpshrink.cli.arguments import Commands
from dpshrink.cli.status import add_configfiles, open_here


def register(commands: Commands) -> None:
    pack = commands.add_parser("pack", help="put finished studies, with their code and figures, in one zip file")
    pack.set_defaults(run=run)
    pack.add_argument("studies", nargs="+", metavar="STUDY")
    pack.add_argument("-o", "--output", type=Path, metavar="FILE.zip", help="default: the first study's name")
    add_configfiles(pack)


def run(studies: list[str], output: Path | None, configfile: list[Path]) -> list[str]:
    from dpshrink.study.storage.archive import write_archive
    from dpshrink.study.storage.inventory import statuses

    studies, output = list(dict.fromkeys(studies)), output or Path(f"{studies[0]}.zip")
    if output.suffix != ".zip":
        raise ValueError(f"{output}: the name must end in .zip")
    pipeline = open_here(configfile)
    found = statuses(pipeline)
    for study in studies:
        if study not in pipeline.config.studies:
            raise ValueError(f"there is no study {study!r}; the config has {', '.join(pipeline.config.studies)}")
        if study not in found or found[study].seconds:
            raise ValueError(f"{study} is not up to date; run snakemake {study} first, with the same --configfile")
    count = write_archive(pipeline, studies, output)
    notes = [note for study in studies for note in pipeline.notes(study)]
    return [*notes, f"Packed {count:,} files in {output} ({output.stat().st_size / 1e6:.1f} MB)."]
