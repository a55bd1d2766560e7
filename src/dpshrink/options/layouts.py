"""The tables that known tools write, each as the options that read it rightly."""

from typing import Any, NamedTuple


class Refusal(NamedTuple):
    """A tool's table that cannot be fitted: it `has` these columns, where * is any text, and `lacks` all those."""

    has: tuple[str, ...]
    lacks: tuple[str, ...]
    reason: str


class Layout(NamedTuple):
    tool: str
    marks: tuple[str, ...]  # columns that, with those of a reading, tell this tool's table from any other
    readings: tuple[dict[str, Any], ...]  # the first is taken whose columns are there and hold values
    refusals: tuple[Refusal, ...] = ()
    unshrunk: tuple[str, str] | None = None  # the statistic and p-value, which the tool's own shrinkage leaves alone
    abundance: str | None = None  # of each gene, where the tool's statistic holds only for genes with enough reads


# PLINK and REGENIE give each term of a variant's model a row. These terms are the variant's; others are covariates'.
TERM_COLUMN = "TEST"
VARIANT_TERM = r"(ADD|DOM|REC|DOMDEV|HOM|HET)(x.+|-INT_SNP.*|-(?!INT_).+)?"

_SEVERAL = "it tests several coefficients at once, so no estimate has an error of its own. Test one at a time"
SHRUNK = "its estimates are shrunk already, as by lfcShrink. Give the table of results()"

LAYOUTS = {
    # `stat` and `pvalue` change their meaning with the test and the threshold. `lfcSE` never does.
    "deseq2": Layout(
        "DESeq2",
        marks=("log2FoldChange", "lfcSE"),
        readings=({"estimate": "log2FoldChange", "se": "lfcSE"},),
        refusals=(Refusal(("svalue",), ("pvalue", "post_mean"), SHRUNK),),
        unshrunk=("stat", "pvalue"),
    ),
    # topTable, also after voom. It does not print the degrees of freedom of its moderated t.
    "limma": Layout(
        "limma",
        marks=("P.Value",),
        readings=({"estimate": "logFC", "statistic": "t", "df_from": "P.Value", "moderated": True},),
        refusals=(Refusal(("AveExpr", "F"), ("t",), _SEVERAL),),
        abundance="AveExpr",
    ),
    # topTags, after glmQLFTest, glmLRT or exactTest.
    "edger": Layout(
        "edgeR",
        marks=("logCPM", "PValue"),
        readings=(
            {"estimate": "logFC", "statistic": "F", "squared": True, "df_from": "PValue", "moderated": True},
            {"estimate": "logFC", "statistic": "LR", "squared": True},
            {"estimate": "logFC", "p_value": "PValue"},
        ),
        refusals=(
            Refusal(("unshrunk.logFC",), (), "glmTreat's p-values test against a threshold. Give glmQLFTest's table"),
            Refusal(("logFC.*",), ("logFC",), _SEVERAL),
        ),
    ),
    # --glm. The se of an odds ratio is that of its log, here and below.
    "plink2": Layout(
        "PLINK 2",
        marks=("ID", "A1", "OBS_CT"),
        readings=({"estimate": "BETA", "se": "SE"}, {"estimate": "OR", "se": "LOG(OR)_SE", "ratio": True}),
    ),
    # --assoc, --linear and --logistic. Most print an se only with --ci.
    "plink": Layout(
        "PLINK 1.9",
        marks=("CHR", "SNP", "BP", "P"),
        readings=(
            {"estimate": "BETA", "se": "SE"},
            {"estimate": "OR", "se": "SE", "ratio": True},
            {"estimate": "BETA", "statistic": "STAT"},
            {"estimate": "OR", "statistic": "STAT", "ratio": True},
            {"estimate": "OR", "statistic": "CHISQ", "squared": True, "ratio": True},
        ),
    ),
    # SCHEME STDERR, or else SCHEME SAMPLESIZE, which gives only z-scores.
    "metal": Layout(
        "METAL",
        marks=("MarkerName", "Allele1", "Allele2"),
        readings=({"estimate": "Effect", "se": "StdErr"}, {"estimate": "Zscore"}),
    ),
    "regenie": Layout(
        "REGENIE",
        marks=("GENPOS", "ALLELE0", "ALLELE1"),
        readings=({"estimate": "BETA", "se": "SE"},),
    ),
    # Tests of single variants. `Tstat` is a score, not a t. The columns that end in _c are of a conditional analysis.
    "saige": Layout(
        "SAIGE",
        marks=("Allele1", "Allele2", "Tstat"),
        readings=({"estimate": "BETA_c", "se": "SE_c"}, {"estimate": "BETA", "se": "SE"}),
    ),
    # Version 1.1 of the GWAS Catalog's standard.
    "gwas-ssf": Layout(
        "GWAS-SSF",
        marks=("base_pair_location", "effect_allele", "other_allele"),
        readings=(
            {"estimate": "beta", "se": "standard_error"},
            {"estimate": "odds_ratio", "se": "standard_error", "ratio": True},
            {"estimate": "hazard_ratio", "se": "standard_error", "ratio": True},
            {"estimate": "z-score"},
        ),
    ),
    # escalc, and its summary, which drops the variance once it has transformed the estimates.
    "metafor": Layout(
        "metafor",
        marks=("yi",),
        readings=(
            {"estimate": "yi", "variance": "vi"},
            {"estimate": "yi", "se": "sei"},
            {"estimate": "yi", "ci": ["ci.lb", "ci.ub"]},
        ),
    ),
}
