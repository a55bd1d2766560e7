# Run the real tools on simulated data with known true values, and keep what they write.
#   Rscript simulate.R FOLDER [UNITS=300] [REPLICATES=3] [SEED=1] [SHARE_NOT_NULL=0.2] [TOOLS=all]
# It needs Debian's r-bioc-limma, r-bioc-edger, r-bioc-deseq2, r-cran-metafor, plink1.9 and plink2. With the R
# packages ashr or apeglm, it also runs lfcShrink by them.
# truth.csv has the true value of each unit, under the name that the tools' tables give it.
given <- commandArgs(trailingOnly = TRUE)
settings <- replace(c(".", "300", "3", "1", "0.2", "limma,counts,deseq2,metafor,plink"), seq_along(given), given)
dir.create(settings[1], showWarnings = FALSE, recursive = TRUE)
setwd(settings[1])
n <- as.integer(settings[2])
replicates <- as.integer(settings[3])
set.seed(as.integer(settings[4]))
tools <- strsplit(settings[6], ",")[[1]]

truth <- NULL
effects <- function(prefix, sd) {
  values <- setNames(rnorm(n, 0, sd) * (runif(n) < as.numeric(settings[5])), paste0(prefix, seq_len(n)))
  truth <<- rbind(truth, data.frame(unit = names(values), truth = signif(values, 5)))
  values
}
keep <- function(table, name) write.csv(table, gzfile(paste0(name, ".csv.gz")))
treated <- rep(0:1, each = replicates)
design <- model.matrix(~treated)
batch <- factor(rep_len(1:2, 2 * replicates))

if ("limma" %in% tools) {
  library(limma)
  sigma <- 0.3 * sqrt(4 / rchisq(n, 4))
  y <- 8 + outer(effects("probe", 1.5), treated) + sigma * matrix(rnorm(n * 2 * replicates), n)
  fit <- lmFit(y, design)
  keep(topTable(eBayes(fit), 2, n), "limma")
  keep(topTreat(treat(fit, lfc = 0.5), 2, number = n), "limma_treat")
  keep(topTable(eBayes(lmFit(y, model.matrix(~ treated + batch))), 2:3, n), "limma_two_coefficients")
  y[cbind(seq(1, n, 3), 1)] <- NA # as in proteomics; these rows have fewer degrees of freedom
  keep(topTable(eBayes(lmFit(y, design), robust = TRUE), 2, n, confint = TRUE), "limma_robust")
}

if (any(c("counts", "deseq2") %in% tools)) {
  base <- exp(rnorm(n, 5, 1.3))
  means <- base * 2^outer(effects("gene", 1.5), treated)
  dispersion <- (0.2 + 1 / sqrt(base))^2 * 20 / rchisq(n, 20)
  counts <- matrix(rnbinom(length(means), mu = means, size = 1 / dispersion), n, dimnames = dimnames(means))
}

if ("counts" %in% tools) {
  library(edgeR)
  genes <- estimateDisp(calcNormFactors(DGEList(counts, group = treated)), design)
  keep(topTable(eBayes(lmFit(voom(genes, design), design)), 2, n), "voom")
  quasi <- glmQLFit(genes, design)
  keep(topTags(glmQLFTest(quasi, 2), n), "edger_ql")
  keep(topTags(glmTreat(quasi, 2, lfc = 0.5), n), "edger_treat")
  keep(topTags(glmLRT(glmFit(genes, design), 2), n), "edger_lrt")
  keep(topTags(exactTest(genes), n), "edger_exact")
  keep(topTags(glmQLFTest(glmQLFit(genes, model.matrix(~ treated + batch)), 2:3), n), "edger_two_coefficients")
  # Every other gene has hardly a read, and nothing has filtered them out.
  sparse <- DGEList(counts %/% c(1, 150), group = treated)
  keep(topTable(eBayes(lmFit(voom(sparse, design), design)), 2, n), "voom_unfiltered")
  keep(topTags(exactTest(estimateDisp(sparse, design)), n), "edger_exact_unfiltered")
}

if ("deseq2" %in% tools) {
  suppressMessages(library(DESeq2))
  samples <- data.frame(batch, condition = factor(treated))
  wald <- DESeq(DESeqDataSetFromMatrix(counts, samples, ~condition), quiet = TRUE)
  keep(results(wald), "deseq2")
  keep(results(wald, lfcThreshold = 1), "deseq2_threshold")
  keep(results(wald, altHypothesis = "greater"), "deseq2_greater")
  keep(lfcShrink(wald, 2, type = "normal", quiet = TRUE), "deseq2_shrunk_normal")
  for (type in Filter(function(name) requireNamespace(name, quietly = TRUE), c("ashr", "apeglm"))) {
    keep(lfcShrink(wald, 2, type = type, quiet = TRUE), paste0("deseq2_shrunk_", type))
  }
  keep(results(DESeq(wald, test = "LRT", reduced = ~1, quiet = TRUE)), "deseq2_lrt")
  both <- DESeqDataSetFromMatrix(counts, samples, ~ batch + condition)
  keep(results(DESeq(both, test = "LRT", reduced = ~1, quiet = TRUE)), "deseq2_lrt_two_terms")
}

if ("metafor" %in% tools) {
  suppressMessages(library(metafor))
  log_odds <- effects("trial", 0.6)
  size <- sample(100:1000, n, replace = TRUE)
  trials <- data.frame(size, control = rbinom(n, size, 0.4), treated = rbinom(n, size, plogis(qlogis(0.4) + log_odds)))
  rownames(trials) <- names(log_odds)
  sizes <- escalc("OR", ai = treated, n1i = size, ci = control, n2i = size, data = trials)
  keep(sizes, "metafor")
  keep(summary(sizes), "metafor_summary")
  keep(summary(sizes, transf = exp), "metafor_transformed")
}

if ("plink" %in% tools) {
  people <- 2000
  beta <- effects("rs", 0.15)
  # The last variant is so rare that a logistic fit separates.
  dose <- matrix(rbinom(people * n, 2, rep(runif(n, 0.1, 0.4), each = people)), people)
  age <- rnorm(people)
  score <- drop(scale(dose, scale = FALSE) %*% beta)
  ill <- rbinom(people, 1, plogis(score))
  dose[, n] <- replace(numeric(people), which(ill == 0)[1:3], 1)
  scratch <- function(table, ending, ...) write.table(table, paste0(stem, ending), quote = FALSE, row.names = FALSE, ...)
  stem <- tempfile()
  ids <- data.frame(FID = seq_len(people), IID = seq_len(people))
  scratch(cbind(ids, 0, 0, 1, ill + 1, matrix(c("A A", "A C", "C C")[dose + 1], people)), ".ped", col.names = FALSE)
  scratch(data.frame(1, names(beta), 0, 1000L * seq_len(n)), ".map", col.names = FALSE)
  scratch(cbind(ids, height = score + 0.3 * age + rnorm(people)), ".pheno")
  scratch(cbind(ids, age), ".covar")
  plink <- function(program, options, ending, name) {
    system2(program, c("--bfile", stem, "--out", stem, "--silent", "--threads 1", options))
    writeLines(readLines(paste0(stem, ending)), output <- gzfile(paste0(name, ".txt.gz")))
    close(output)
  }
  system2("plink1.9", c("--file", stem, "--make-bed --silent --out", stem))
  height <- paste0("--pheno ", stem, ".pheno")
  covariate <- paste0("--covar ", stem, ".covar")
  plink("plink1.9", "--assoc --ci 0.95", ".assoc", "plink1_assoc")
  plink("plink1.9", "--assoc", ".assoc", "plink1_assoc_plain")
  plink("plink1.9", c("--assoc", height), ".qassoc", "plink1_qassoc")
  plink("plink1.9", c("--linear", height, covariate), ".assoc.linear", "plink1_linear")
  plink("plink1.9", c("--logistic --ci 0.95", covariate), ".assoc.logistic", "plink1_logistic")
  plink("plink1.9", c("--logistic dominant", covariate), ".assoc.logistic", "plink1_dominant")
  plink("plink2", c("--glm", height, covariate), ".height.glm.linear", "plink2_linear")
  plink("plink2", c("--glm genotypic", height, covariate), ".height.glm.linear", "plink2_genotypic")
  plink("plink2", c("--glm hide-covar", covariate), ".PHENO1.glm.logistic.hybrid", "plink2_logistic")
}

write.csv(truth, gzfile("truth.csv.gz"), row.names = FALSE)
