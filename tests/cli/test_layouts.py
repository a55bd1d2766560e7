"""What known tools really write. tools/simulate.R made the files, with limma 3.54, edgeR 3.40, DESeq2 1.38, ashr,
metafor 3.8, PLINK 1.90b6 and PLINK 2.00a3."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dpshrink import fit_npmle, fit_smooth_dp
from dpshrink.columns.observations import observe
from dpshrink.options.declared import Columns, Reading
from dpshrink.options.layouts import LAYOUTS

TOOLS = Path(__file__).with_name("tools")
TRUTH = pd.read_csv(TOOLS / "truth.csv.gz", index_col="unit")["truth"]
MODERATED_T = "limma's table, with --estimate logFC --statistic t --df-from P.Value --moderated."
DESEQ2 = "DESeq2's table, with --estimate log2FoldChange --se lfcSE."


def path(name):
    return next(TOOLS.glob(f"{name}.*.gz"))


def frame(name):
    return pd.read_csv(path(name), sep=r"\s+" if name.startswith("plink") else ",")


def vectors(name, **options):
    return observe(path(name), Columns(**options), Reading()).rows.vectors


@pytest.mark.parametrize(
    ("name", "choice"),
    [
        ("limma", MODERATED_T),
        ("limma_robust", MODERATED_T),
        ("voom", MODERATED_T),
        ("edger_ql", "edgeR's table, with --estimate logFC --statistic F --squared --df-from PValue --moderated."),
        ("edger_lrt", "--statistic LR --squared."),
        ("edger_exact", "--p-value PValue."),
        ("deseq2", DESEQ2),
        ("deseq2_lrt", DESEQ2),
        ("deseq2_lrt_two_terms", DESEQ2),
        ("deseq2_greater", DESEQ2),
        ("deseq2_threshold", DESEQ2),
        ("metafor", "metafor's table, with --estimate yi --variance vi."),
        ("metafor_summary", "--variance vi."),
        ("plink1_assoc", "PLINK 1.9's table, with --estimate OR --se SE --ratio."),
        ("plink1_assoc_plain", "--statistic CHISQ --squared --ratio."),
        ("plink1_qassoc", "--estimate BETA --se SE."),
        ("plink1_linear", "--estimate BETA --statistic STAT --by TEST."),
        ("plink1_logistic", "--estimate OR --se SE --ratio --by TEST."),
        ("plink2_linear", "PLINK 2's table, with --estimate BETA --se SE --by TEST."),
        ("plink2_logistic", "--estimate OR --se LOG(OR)_SE --ratio."),
    ],
)
def test_a_tools_table_needs_no_option(run, name, choice):
    table, summary = run(path(name))
    assert summary.splitlines()[0].endswith(choice)
    table = table[table["status"] == "ok"]
    truth = TRUTH[table[next(column for column in ("SNP", "ID", "") if column in table)]].to_numpy()
    raw = table[next(column for column in ("logFC", "log2FoldChange", "yi", "BETA", "OR") if column in table)]
    raw, mean, lower, upper = (
        np.log(own) if "OR" in table else own
        for own in (raw, *(table[f"post_{end}"] for end in ("mean", "lower", "upper")))
    )
    assert np.mean((mean - truth) ** 2) < 0.75 * np.mean((raw - truth) ** 2)
    assert np.sum((truth < lower) | (truth > upper)) <= stats.binom.isf(0.001, len(table), 0.05)
    called = table["svalue"] <= 0.05
    assert np.sum(np.sign(mean[called]) != np.sign(truth[called])) <= stats.binom.isf(0.001, called.sum(), 0.05)


@pytest.mark.parametrize("name", ["limma", "limma_robust", "voom", "edger_ql"])
def test_the_recovered_noise_gives_back_the_tools_p_values(name):
    found, table = vectors(name), frame(name)
    p = 2 * stats.t.sf(np.abs(found["z"] / found["se"]), found["df"])
    np.testing.assert_allclose(np.log(p), np.log(table["PValue" if "F" in table else "P.Value"]), rtol=2e-3, atol=1e-4)


def test_the_recovered_noise_gives_back_limmas_intervals():
    found, table = vectors("limma_robust"), frame("limma_robust")
    assert np.ptp(found["df"]) >= 1
    np.testing.assert_allclose(found["se"] * stats.t.isf(0.025, found["df"]), table["CI.R"] - table["logFC"], rtol=0.01)


@pytest.mark.parametrize("digits", ["%.3g", "%.2f"])
def test_the_df_survive_rounding(tmp_path, digits):
    frame("limma").to_csv(tmp_path / "in.csv", float_format=digits)
    found = observe(tmp_path / "in.csv", Columns(), Reading()).rows.vectors
    np.testing.assert_allclose(found["df"], vectors("limma")["df"], rtol=0.1)


def test_a_short_table_is_allowed_its_rounding(tmp_path):
    def read(name):
        frame(name).sample(15, random_state=1).round(3).to_csv(tmp_path / "in.csv")
        return observe(tmp_path / "in.csv", Columns(), Reading())

    assert read("deseq2").choices == [f"Read as {DESEQ2}"]
    np.testing.assert_allclose(read("limma").rows.vectors["df"], vectors("limma")["df"][0], rtol=0.1)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("limma", "--estimate logFC --statistic t"),
        ("limma", "--estimate logFC --p-value P.Value"),
        ("limma_robust", "--estimate logFC --ci CI.L CI.R"),
        ("edger_ql", "--estimate logFC --p-value PValue"),
        ("edger_ql", "--estimate logFC --statistic F"),
    ],
)
def test_any_form_of_a_moderated_statistic_is_a_t(run, name, options):
    found = vectors(name)
    expected = fit_smooth_dp(found["z"], found["se"], df=found["df"], moderated=True)
    np.testing.assert_array_equal(run(path(name), options)[0]["lfsr"], expected.lfsr())


def test_a_moderated_t_is_known_under_any_names(run):
    renamed = frame("limma").set_axis(["id", "b", "level", "statistic", "p", "q", "odds"], axis=1)
    table, summary = run(renamed, "--estimate b --statistic statistic")
    assert "--df-from p --moderated" in summary
    np.testing.assert_allclose(table["post_mean"], run(path("limma"))[0]["post_mean"], atol=0.02)


def test_options_overrule_a_layout(run):
    table = frame("limma").assign(own_se=0.5)
    se = np.abs(table["logFC"] / table["t"])
    for options, expected in [
        ("--se own_se", fit_npmle(table["logFC"], 0.5)),
        ("--df 5", fit_npmle(table["logFC"], se, df=5, moderated=True)),
        ("--df 5 --no-moderated", fit_npmle(table["logFC"], se, df=5)),
        ("--layout none --estimate logFC --statistic t --trust t", fit_npmle(table["logFC"], se)),
    ]:
        np.testing.assert_allclose(run(table, f"{options} --method npmle")[0]["post_mean"], expected.mean, atol=0.01)


def test_a_layout_can_be_named(run):
    columns = frame("plink2_logistic").drop(columns="OBS_CT")
    assert "Its columns are '#CHROM', 'POS', 'ID'" in run(columns, code=2)
    assert "--se LOG(OR)_SE --ratio" in run(columns, "--layout plink2")[1]
    assert "has values in 'BETA', 'SE'" in run(columns, "--layout regenie", code=2)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("limma_treat", "", "threshold"),
        ("limma_treat", "--estimate logFC --p-value P.Value", "threshold"),
        ("limma", "--p-value adj.P.Val", "adjusted"),
        ("limma_two_coefficients", "", "several coefficients"),
        ("limma_two_coefficients", "--estimate treated --statistic F", "several coefficients"),
        ("voom_unfiltered", "", "filterByExpr"),
        ("edger_treat", "--estimate logFC --p-value PValue", "glmTreat"),
        ("edger_two_coefficients", "--estimate logFC.treated --p-value PValue", "several coefficients"),
        ("deseq2_threshold", "--estimate log2FoldChange --p-value pvalue", "threshold"),
        ("deseq2_greater", "--p-value pvalue", "one-sided"),
        ("deseq2_lrt_two_terms", "--estimate log2FoldChange --statistic stat", "several terms"),
        ("deseq2_shrunk_normal", "", "shrunk already"),
        ("deseq2_shrunk_ashr", "--estimate log2FoldChange --se lfcSE", "shrunk already"),
        ("metafor_transformed", "", "--ratio"),
    ],
)
def test_a_table_that_would_mislead_is_refused(run, name, options, cause):
    assert cause in run(path(name), options, code=2)
    assert not Path("out.csv").exists()


def test_refusals_can_be_overruled_and_spare_sound_tables(run):
    run(path("deseq2_shrunk_ashr"), "--trust log2FoldChange")
    run(path("voom_unfiltered"), "--trust AveExpr --method npmle")
    run(path("edger_exact_unfiltered"))
    assert "--squared" in run(path("deseq2_lrt"), "--statistic stat")[1]
    run(frame("edger_lrt").rename(columns={"logFC": "b"}), "--estimate b --p-value PValue")
    plain = frame("deseq2")[["baseMean", "log2FoldChange", "lfcSE"]]
    assert "shrunk already" in run(plain.assign(svalue=0.1), code=2)
    assert "post_mean_2" in run(run(plain)[0])[1]


@pytest.mark.parametrize(("name", "terms"), [("plink1_dominant", {"DOM"}), ("plink2_genotypic", {"ADD", "DOMDEV"})])
def test_each_term_of_a_variant_is_fitted_apart_and_covariates_are_not(run, name, terms):
    table, _ = run(path(name))
    assert set(table.loc[table["status"] == "ok", "TEST"]) == terms
    for term in terms:
        alone, _ = run(frame(name).query(f"TEST == {term!r}"))
        np.testing.assert_allclose(table[table["TEST"] == term]["post_mean"], alone["post_mean"], atol=0.02)


@pytest.mark.parametrize(
    ("name", "options"), [("plink1_assoc", ""), ("plink1_assoc", "--ci L95 U95"), ("plink1_assoc_plain", "")]
)
def test_an_odds_ratio_of_0_holds_no_information(run, name, options):
    row = run(path(name), options)[0].iloc[-1]
    assert (row["OR"], row["status"]) == (0, "prior_only")
    assert row["post_mean"] == pytest.approx(1, abs=0.05)


def test_a_saved_fit_reads_new_tables_as_it_read_its_own(run):
    fitted, _ = run(path("limma"), "--save fit")
    for rows in (slice(None), slice(5, 6)):
        applied, _ = run(frame("limma")[rows], name="apply fit")
        assert np.median(np.abs(applied["post_mean"].to_numpy() - fitted["post_mean"][rows].to_numpy())) < 0.05
    run(path("deseq2"), "--save fit")
    assert "shrunk already" in run(path("deseq2_shrunk_normal"), name="apply fit", code=2)


def test_write_table_with_numbers_for_row_names(run):
    lines = gzip.decompress(path("limma").read_bytes()).decode().replace('"', "").replace("probe", "")
    Path("in.txt").write_text(lines.removeprefix(",").replace(",", "\t"))
    np.testing.assert_array_equal(run(Path("in.txt"))[0]["post_mean"], run(path("limma"))[0]["post_mean"])


# The headers of tools that are not packaged, as their source code or specification gives them.
RNG = np.random.default_rng(0)
SE = RNG.uniform(0.05, 0.1, 200)
BETA = RNG.normal(RNG.normal(0, 0.1, 200), SE)
CELLS = {"b": BETA, "s": SE, "e": np.exp(BETA), "z": BETA / SE, "p": 2 * stats.norm.sf(np.abs(BETA / SE))}
CELLS |= {"chisq": (BETA / SE) ** 2, "logp": -np.log10(CELLS["p"]), "score": BETA / SE**2, "other": -BETA}
SSF = "chromosome base_pair_location effect_allele other_allele {} effect_allele_frequency p_value:p rsid:#NA"
REGENIE = "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ INFO N TEST:ADD BETA:b SE:s CHISQ:chisq LOG10P:logp EXTRA:NA"
SAIGE = "CHR POS MarkerID Allele1 Allele2 AC_Allele2 AF_Allele2 MissingRate {} Tstat:score var p.value:p {} N"


def written(header):
    pairs = (name.partition(":")[::2] for name in header.split())
    return pd.DataFrame({name: CELLS.get(cells, cells or 1) for name, cells in pairs})


@pytest.mark.parametrize(
    ("layout", "header"),
    [
        ("regenie", REGENIE),
        ("saige", SAIGE.format("BETA:b SE:s", "")),
        ("saige", SAIGE.format("BETA:other SE:s", "BETA_c:b SE_c:s Tstat_c:score var_c p.value_c:p")),
        ("metal", "MarkerName Allele1 Allele2 Effect:b StdErr:s P-value:p Direction:+-"),
        ("metal", "MarkerName Allele1 Allele2 Weight Zscore:z P-value:p Direction:+-"),
        ("gwas-ssf", SSF.format("beta:b standard_error:s")),
        ("gwas-ssf", SSF.format("odds_ratio:e standard_error:s")),
        ("gwas-ssf", SSF.format("hazard_ratio:e standard_error:s beta:#NA")),
        ("gwas-ssf", SSF.format("z-score:z standard_error:#NA")),
    ],
)
def test_tools_of_genetics(run, layout, header):
    written(header).to_csv("in.txt", sep=" " if layout == "regenie" else "\t", index=False)
    table, summary = run(Path("in.txt"), "--method npmle")
    assert summary.startswith(f"Read as {LAYOUTS[layout].tool}'s table")
    expected = fit_npmle(BETA / SE).mean if ":z" in header else fit_npmle(BETA, SE).mean
    np.testing.assert_allclose(table["post_mean"], np.exp(expected) if ":e" in header else expected, atol=1e-3)


def test_a_tools_table_without_its_se_is_told_what_it_lacks(run):
    table = written(SSF.format("beta:b standard_error:#NA"))
    assert "GWAS-SSF's table has values in 'beta', 'standard_error'" in run(table, code=2)
    run(table, "--estimate beta --p-value p_value --method npmle")


def test_regenies_interaction_tests_are_not_pooled(run):
    terms = ["ADD-CONDTL", "ADD-INT_SNP", "ADD-INT_SNPxage", "ADD-INT_age"]
    table = written(REGENIE).assign(TEST=terms * 50)
    assert "in 3 groups" in run(table)[1]
    assert "--by TEST" in run(table[["TEST", "BETA", "SE"]], "--estimate BETA --se SE", code=2)
