# The NPMLE on an even grid, by mixsqp with its default settings. Without their low-rank shortcut it is no faster.
library(mixsqp)

shrink <- function(z, se, grid = 300) {
  atoms <- seq(min(z), max(z), length.out = grid)
  likelihood <- exp(-0.5 * (outer(z, atoms, "-") / se)^2)
  weights <- mixsqp(likelihood, control = list(verbose = FALSE))$x
  (likelihood %*% (weights * atoms)) / (likelihood %*% weights)
}
