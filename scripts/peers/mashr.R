# Multivariate adaptive shrinkage (Urbut et al., 2019), by the pipeline that its vignettes recommend: canonical
# covariances, and those learned from the strong units by principal components and extreme deconvolution.
library(mashr)

# The vectors list the cells unit after unit. `correlation` lists the entries of the noise's matrix.
shrink <- function(z, se, correlation) {
  outcomes <- sqrt(length(correlation))
  by_unit <- function(cells) matrix(cells, ncol = outcomes, byrow = TRUE)
  data <- mash_set_data(by_unit(z), by_unit(se), V = by_unit(correlation))
  strong <- get_significant_results(mash_1by1(data), 0.05)
  shapes <- cov_canonical(data)
  if (length(strong) > outcomes) {  # fewer have too few principal components
    shapes <- c(shapes, cov_ed(data, cov_pca(data, min(5, outcomes), strong), strong))
  }
  fit <- mash(data, shapes, verbose = FALSE)
  list(mean = c(t(get_pm(fit))), sd = c(t(get_psd(fit))), lfsr = c(t(get_lfsr(fit))))
}
