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

# What a model's page shows, for made-up predictions of the event by time 7.5.
data$group <- cut(data$x1, c(-Inf, -0.4, 0.4, Inf))
data$chance <- plogis(0.8 * data$x1 - 0.3 * data$x3 - 0.5)
observed <- function(rows) summary(survfit(Surv(time, factor(cause)) ~ 1, rows), 7.5, extend = TRUE)
score <- function(chance) log(-log(1 - chance))
knots <- quantile(score(data$chance), c(0.1, 0.5, 0.9))
curve <- ~ splines::ns(score(chance), knots = knots[2], Boundary.knots = knots[-2])
grid <- data.frame(chance = seq(quantile(data$chance, 0.01), quantile(data$chance, 0.99), length.out = 40))
smooth <- function(left) summary(survfit(coxph(update(curve, left), data, id = id, ties = "breslow", eps = 1e-11), grid), 7.5)
groups <- coxph(Surv(time, cause == 1) ~ group + strata(site), data, ties = "efron", eps = 1e-11)
appraisal <- list(
  ratios = unname(summary(groups)$conf.int[, -2]),
  log_rank = survdiff(Surv(time, cause == 1) ~ group + strata(site), data)$chisq,
  calibration = 1 - as.numeric(smooth(Surv(time, cause == 1) ~ .)$surv),
  competing_calibration = smooth(Surv(time, factor(cause)) ~ .)$pstate[1, , 2],
  observed = with(summary(survfit(Surv(time, cause == 1) ~ 1, data), 7.5), c(1 - surv, std.err)),
  net_benefit = sapply(c(0.2, 0.4, 0.6), function(threshold) {
    risk <- observed(data[data$chance > threshold, ])$pstate[, 2]
    mean(data$chance > threshold) * (risk - (1 - risk) * threshold / (1 - threshold))
  }),
  follow_up = unname(quantile(survfit(Surv(time + 0.5 * (cause == 0), cause == 0) ~ 1, data), 0.5)$quantile) - 0.5
)
data[c("group", "chance")] <- NULL

jsonlite::write_json(
  list(data = as.list(data), times = times, late = late, incidence = incidence, appraisal = appraisal, lasso = as.numeric(lasso$beta[, 3])),
  "outcomes.json", digits = 11, auto_unbox = TRUE
)
