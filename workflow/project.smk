# The rules come from the installed dpshrink, so this file keeps working when that is upgraded.

from dpshrink.study import SNAKEFILE


include: SNAKEFILE


rule _default:
    """What `snakemake` builds when no target is named. Add the outputs of your own rules."""
    default_target: True
    input:
        rules.all.input,


# Your own rules go here. They can take any file under results/ or paper_figures/ as input.
