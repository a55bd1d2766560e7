# Adaptive shrinkage (Stephens, 2017), computing only what the studies compare.
# Its signs compare with 0, so they are left out where its nulls lie elsewhere: for counts, and for an estimated mode.
library(ashr)

# Estimated se pulled towards each other as by Smyth (2004), as they are when ash follows limma.
moderated <- function(se, df) {
  logs <- log(se^2) - digamma(df / 2) + log(df / 2)
  excess <- max(var(logs) - trigamma(df / 2), 2 / (df * length(se)))
  half <- uniroot(function(x) trigamma(x) - excess, c(1e-3, df * length(se)))$root
  prior <- exp(mean(logs) + digamma(half) - log(half))
  list(se = sqrt((2 * half * prior + df * se^2) / (2 * half + df)), df = 2 * half + df)
}

shrink <- function(z, se, df = NULL, counts = NULL, exposure = NULL, successes = NULL, trials = NULL,
                   components = "uniform", mode = 0, moderate = FALSE) {
  outputs <- c("PosteriorMean", "PosteriorSD")
  if (is.null(counts) && is.null(trials)) {
    noise <- if (moderate && !is.null(df)) moderated(se, df[1]) else list(se = se, df = df[1])
    fit <- ash(z, noise$se, df = noise$df, mixcompdist = components, mode = mode, outputlevel = c(outputs, "lfsr"))
    return(list(mean = get_pm(fit), sd = get_psd(fit), lfsr = if (mode == 0) get_lfsr(fit)))
  }
  likelihood <- if (is.null(counts)) lik_binom(successes, trials) else lik_pois(counts, exposure)
  fit <- ash(0 * z, 1, lik = likelihood, mixcompdist = components, outputlevel = outputs)  # which estimates the mode
  list(mean = get_pm(fit), sd = get_psd(fit))
}
