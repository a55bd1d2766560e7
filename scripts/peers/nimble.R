# The paper's model by nimble, with at most 30 clusters. It times itself, to leave out its compilation.
suppressMessages(library(nimble))

shrink <- function(z, se, burn_in = 2000, sweeps = 10000) {
  n <- length(z)
  code <- nimbleCode({
    alpha ~ dgamma(0.01, scale = 100)
    label[1:n] ~ dCRP(alpha, size = n)
    for (k in 1:30) atom[k] ~ dunif(-10, 10)
    for (i in 1:n) z[i] ~ dnorm(atom[label[i]], sd = se[i])
  })
  start <- list(alpha = 1, label = 1 + (z > 2), atom = c(0, 4, runif(28, -10, 10)))
  model <- nimbleModel(code, list(n = n, se = se), list(z = z), start)
  chain <- compileNimble(model, chain = buildMCMC(model, monitors = c("atom", "label"), print = FALSE))$chain
  time <- system.time({
    draws <- runMCMC(chain, niter = burn_in + sweeps, nburnin = burn_in, progressBar = FALSE)
    atoms <- draws[, paste0("atom[", 1:30, "]")]
    estimate <- sapply(1:n, function(i) mean(atoms[cbind(1:nrow(draws), draws[, paste0("label[", i, "]")])]))
  })
  list(mean = estimate, cpu_seconds = sum(time[1:2]))
}
