# Writes outcomes.json: late entry and competing events, on a simulated cohort with tied times and two strata.
# Run from this folder: Rscript outcomes.R
library(survival)

set.seed(2)
n <- 120
x <- matrix(round(rnorm(n * 6), 2), n, dimnames = list(NULL, paste0("x", 1:6)))
data <- data.frame(x, site = sample(c("a", "b"), n, TRUE), id = 1:n)
ends <- cbind(runif(n, 4, 25), rexp(n, 0.08 * exp(0.7 * x[, 1] - 0.4 * x[, 3])), rexp(n, 0.05 * exp(0.6 * x[, 2])))
data$time <- ceiling(apply(ends, 1, min))
data$cause <- apply(ends, 1, which.min) - 1
data$entry <- floor(runif(n) * data$time * rbinom(n, 1, 0.7))
times <- c(3, 7.5, 12)
new <- transform(data[1:3, ], site = "b")

late <- lapply(c(breslow = "breslow", efron = "efron"), function(ties) {
  fit <- coxph(Surv(entry, time, cause == 1) ~ x1 + x2 + x3 + strata(site), data, ties = ties, eps = 1e-11)
  list(
    coef = unname(coef(fit)),
    variance = unname(diag(vcov(fit))),
    deviance = -2 * diff(fit$loglik),
    survival = matrix(summary(survfit(fit, new), times)$surv, 3, byrow = TRUE),
    zph = unname(cox.zph(fit)$table[, "chisq"])
  )
})

incidence <- lapply(list(plain = Surv(time, factor(cause)) ~ ., late = Surv(entry, time, factor(cause)) ~ .), function(left) {
  fit <- coxph(update(~ x1 + x2 + x3 + strata(site), left), data, id = id, ties = "breslow", eps = 1e-11)
  curves <- survfit(fit, new[c("x1", "x2", "x3")])
  observed <- survfit(update(~1, left), data, id = id)
  list(
    predicted = t(summary(curves["site=b" == names(curves$strata) | "b" == names(curves$strata), , ], times)$pstate[, , 2]),
    observed = summary(observed, times)$pstate[, 2]
  )
})

outcome <- glmnet::stratifySurv(Surv(data$entry, data$time, data$cause == 1), data$site)
lasso <- glmnet::glmnet(x, outcome, "cox", lambda = c(0.2, 0.1, 0.04), standardize = FALSE, cox.ties = "breslow",
                        control = list(thresh = 1e-20, epsnr = 1e-14, mxitnr = 1000))
jsonlite::write_json(
  list(data = as.list(data), times = times, late = late, incidence = incidence, lasso = as.numeric(lasso$beta[, 3])),
  "outcomes.json", digits = 11, auto_unbox = TRUE
)
