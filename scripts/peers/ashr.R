# Adaptive shrinkage (Stephens, 2017), with its default settings. Its signs for counts would compare with 0, so they are left out.
library(ashr)

shrink <- function(z, se, df = NULL, counts = NULL, exposure = NULL, successes = NULL, trials = NULL) {
  if (is.null(counts) && is.null(trials)) {
    fit <- ash(z, se, df = df[1])
    return(list(mean = get_pm(fit), sd = get_psd(fit), lfsr = get_lfsr(fit)))
  }
  fit <- if (is.null(counts)) ash(0 * z, 1, lik = lik_binom(successes, trials)) else ash_pois(counts, exposure)
  list(mean = get_pm(fit), sd = get_psd(fit))
}
