# A normal prior, fitted under a step at a two-sided p (Hedges, 1992), and each unit's posterior under it.
library(metafor)

shrink <- function(z, se, p = 0.05) {
  fit <- selmodel(rma(z, sei = se, method = "ML"), type = "stepfun", steps = p, alternative = "two.sided", skiphes = TRUE)
  pull <- fit$tau2 / (fit$tau2 + se^2)
  mean <- c(fit$beta) + pull * (z - c(fit$beta))
  sd <- sqrt(pull) * se
  list(mean = mean, sd = sd, lower = mean - 1.96 * sd, upper = mean + 1.96 * sd, lfsr = pnorm(-abs(mean) / sd))
}
