# Adaptive shrinkage (Stephens, 2017), with its default settings.
library(ashr)

shrink <- function(z, se) {
  fit <- ash(z, se)
  list(mean = get_pm(fit), sd = get_psd(fit), lfsr = get_lfsr(fit))
}
