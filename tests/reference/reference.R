# Recomputes one case's reference values. check.py runs it; README.md gives the conventions.
#
#   Rscript reference.R CASE.json.xz DATA.json OUT.json
#
# DATA.json holds time, event, Z (clinical) and X (genes) for all rows. CASE supplies only the settings:
# splits, folds, model sizes, penalties, markers and times.

library(survival)

paths <- commandArgs(trailingOnly = TRUE)
stopifnot(length(paths) == 3)
case <- jsonlite::parse_json(xzfile(paths[1]), simplifyVector = TRUE, simplifyDataFrame = FALSE,
                             simplifyMatrix = FALSE)
data <- jsonlite::read_json(paths[2], simplifyVector = TRUE)

Z <- data$Z
X <- data$X
y <- Surv(data$time, data$event)
sums <- c(time = sum(data$time), event = sum(data$event), Z = sum(Z), X_abs = sum(abs(X)))
stopifnot("the data do not match the case's checksum" = abs(sums / unlist(case$input$checksum)[names(sums)] - 1) < 1e-9)

# Stored indices start at 0.
train <- case$input$train + 1
test <- case$input$test + 1
gene_subset <- case$input$gene_subset + 1
clinical <- seq_len(ncol(Z))
tie_rules <- c(breslow = "breslow", efron = "efron")

# Shared steps ----

# The defaults stop too early for 11 digits, and merge times that are nearly equal.
tight <- coxph.control(eps = 1e-13, toler.chol = 1e-14, iter.max = 100, timefix = FALSE)

cox <- function(design, rows, ties = "breslow") {
  x <- as.matrix(design)[rows, , drop = FALSE]
  coxph(y[rows] ~ x, ties = ties, control = tight)
}

# With no iterations, survival reports the likelihood and the score test at `coef`.
cox_at <- function(x, outcome, coef, ties) {
  coxph.fit(x, outcome, strata = NULL, offset = NULL, init = coef, control = coxph.control(iter.max = 0),
            weights = NULL, method = ties, rownames = NULL, resid = FALSE)
}

loglik <- function(lp, rows, ties) cox_at(cbind(lp[rows]), y[rows], 1, ties)$loglik[1]

# A model is its coefficients, clinical first, and its linear predictor for every row of the data.
model <- function(design, coef) list(coef = unname(coef), lp = drop(design %*% coef))

# `fit` maps rows to a model, so whatever it learns from them is learnt again in each fold.
cvl <- function(fit, ties) {
  sum(sapply(unique(case$input$fold), function(k) {
    rows <- train[case$input$fold != k]
    lp <- fit(rows)$lp
    loglik(lp, train, ties) - loglik(lp, rows, ties)
  }))
}

assess <- function(fit, ties = "breslow", extra = function(coef) list(clinical_coef = coef[clinical])) {
  full <- fit(train)
  c(extra(full$coef), list(
    loglik = loglik(full$lp, train, ties),
    cvl = cvl(fit, ties),
    test_lp = full$lp[test],
    test_deviance_difference = -2 * (loglik(full$lp, test, ties) - loglik(0 * full$lp, test, ties))
  ))
}

# Unpenalised models ----

plain_cox <- function(design, ties, times) {
  fit <- cox(design, train, ties)
  curves <- survfit(fit, newdata = data.frame(x = I(design[test[1:3], ])), se.fit = FALSE)
  assess(function(rows) model(design, coef(cox(design, rows, ties))), ties, function(coef) list(
    coef = coef,
    se = sqrt(diag(fit$var)),
    survival_first_3_test_rows = t(summary(curves, times = times, extend = TRUE)$surv)
  ))
}

score_tests <- function(rows, genes, ties = "breslow", adjusted = TRUE) {
  z <- if (adjusted) Z[rows, ]
  start <- c(if (adjusted) coef(cox(Z, rows, ties)), 0)
  outcome <- y[rows]
  apply(X[rows, genes], 2, function(gene) cox_at(cbind(z, gene), outcome, start, ties)$score)
}

# Ranking takes one call for each gene, so all models share the ranking of a set of rows.
rankings <- utils::hashtab()
ranking <- function(rows) {
  if (is.null(rankings[[rows]])) rankings[[rows]] <- order(-score_tests(rows, seq_len(ncol(X))))
  rankings[[rows]]
}

# Univariate selection has n_genes, PCR has n_components, and supervised PCR has both.
reduced_cox <- function(setting) {
  assess(function(rows) {
    x <- if (is.null(setting$n_genes)) X else X[, head(ranking(rows), setting$n_genes), drop = FALSE]
    if (!is.null(setting$n_components)) x <- predict(prcomp(x[rows, , drop = FALSE], rank. = setting$n_components), x)
    design <- cbind(Z, x)
    model(design, coef(cox(design, rows)))
  })
}

# Penalised models ----

ridge <- function(setting, with_clinical) {
  fit <- function(rows) {
    result <- penalized::penalized(
      y[rows], penalized = X[rows, ], unpenalized = if (with_clinical) Z[rows, ] else ~0,
      lambda2 = setting$lambda, epsilon = 1e-14, trace = FALSE
    )
    stopifnot(result@converged)
    model(cbind(Z, X), c(if (with_clinical) result@unpenalized else 0 * clinical, result@penalized))
  }
  values <- assess(fit, extra = function(coef) {
    list(clinical_coef = coef[clinical], gene_coef_subset = coef[-clinical][gene_subset])
  })
  values$loglik <- values$loglik - sum(data$event[train]) # penalized's convention, which the files keep
  values
}

lasso <- function(setting, ties, standardize) {
  design <- cbind(Z, X)
  penalised <- rep(0:1, c(ncol(Z), ncol(X)))
  fit <- function(rows) {
    result <- glmnet::glmnet(
      scale(design[rows, ], scale = FALSE), y[rows], # centring keeps the solution, and glmnet converges better
      family = "cox", cox.ties = ties, standardize = standardize, penalty.factor = penalised,
      lambda = setting$lambda * mean(penalised), # glmnet divides the penalty factors by their mean
      control = list(thresh = 1e-22, maxit = 1e7)
    )
    stopifnot(result$jerr == 0)
    model(design, result$beta[, 1])
  }
  assess(fit, ties, function(coef) {
    genes <- coef[-clinical]
    list(clinical_coef = coef[clinical], nonzero_index = I(which(genes != 0) - 1), nonzero_coef = I(genes[genes != 0]))
  })
}

# Supervised principal components ----

supervised_pca <- function(x, setting) {
  part <- function(rows) list(x = t(x[rows, ]), y = data$time[rows], censoring.status = data$event[rows])
  fit <- superpc::superpc.train(part(train), type = "survival")
  folds <- lapply(setting$heldout_sets, `+`, 1)
  cv <- superpc::superpc.cv(fit, part(train), folds = folds, n.components = 2, compute.preval = FALSE)
  threshold <- cv$thresholds[which.max(cv$scor[1, ])]
  # A threshold can equal a gene's score, and rounding must not decide whether that gene stays.
  cut <- threshold * (1 - 1e-12)
  list(
    scores_subset = fit$feature.scores[gene_subset],
    thresholds = cv$thresholds,
    cv_statistic = cv$scor,
    mean_n_selected = cv$nonzero,
    threshold = threshold,
    selected = which(abs(fit$feature.scores) >= cut) - 1,
    predict = lapply(1:2, function(k) {
      result <- superpc::superpc.predict(fit, part(train), part(test), cut, n.components = k)
      list(v_pred = result$v.pred, v_pred_1df = result$v.pred.1df)
    })
  )
}

# Metrics ----

evaluate <- function(setting) {
  marker <- setting$marker
  m <- length(test)
  roc <- function(time, span) {
    survivalROC::survivalROC(data$time[test], data$event[test], marker, predict.time = time, span = span)
  }
  list(
    concordance = list(harrell = concordance(y[test] ~ marker, reverse = TRUE, timefix = FALSE)$concordance),
    lrt = lapply(tie_rules, function(ties) {
      fit <- coxph(y[test] ~ marker, ties = ties, control = tight)
      statistic <- 2 * diff(fit$loglik)
      list(coef = coef(fit), statistic = statistic, p_value = pchisq(statistic, 1, lower.tail = FALSE),
           r2 = 1 - exp(-statistic / m))
    }),
    roc = lapply(setting$roc, function(at) list(
      nne = roc(at$time, 0.25 * m^-0.2)[c("TP", "FP", "AUC")],
      nne_auc_span_0.05 = roc(at$time, 0.05)$AUC
    ))
  )
}

# All sections, in the stored layout ----

values <- list(
  coxph = lapply(tie_rules, function(ties) {
    designs <- list(clinical = Z, clinical_plus_genes_0_to_4 = cbind(Z, X[, 1:5]))
    lapply(designs, plain_cox, ties, case$coxph[[ties]]$clinical$survival_times)
  }),
  score_test = list(
    adjusted_breslow_all_genes = score_tests(train, seq_len(ncol(X))),
    adjusted_efron_subset = score_tests(train, gene_subset, "efron"),
    unadjusted_breslow_subset = score_tests(train, gene_subset, adjusted = FALSE),
    unadjusted_efron_subset = score_tests(train, gene_subset, "efron", adjusted = FALSE)
  ),
  univariate = lapply(case$univariate, reduced_cox),
  pcr = lapply(case$pcr, reduced_cox),
  supervised_pcr = lapply(case$supervised_pcr, reduced_cox),
  ridge = list(
    clinical = lapply(case$ridge$clinical, ridge, with_clinical = TRUE),
    genomic_only = lapply(case$ridge$genomic_only, ridge, with_clinical = FALSE)
  ),
  lasso = lapply(case$lasso, function(path) list(fits = lapply(path$fits, lasso, path$ties, path$standardize))),
  evaluation = lapply(case$evaluation, evaluate)
)

if (requireNamespace("superpc", quietly = TRUE)) {
  standardized <- scale(X, colMeans(X[train, ]), apply(X[train, ], 2, sd))
  values$superpc <- list(
    raw = supervised_pca(X, case$superpc$raw),
    standardized = supervised_pca(standardized, case$superpc$standardized)
  )
} else {
  message("Skipped the superpc section: the package is not installed.")
}

jsonlite::write_json(values, paths[3], auto_unbox = TRUE, digits = NA, na = "null")
