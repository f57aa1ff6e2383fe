# One R peer's work: Rscript peers.R TASK FOLDER. Reading and scaling the data are not timed.
suppressMessages({library(survival); library(glmnet); library(survivalROC); library(jsonlite)})
arguments <- commandArgs(TRUE)
at <- function(name) file.path(arguments[2], name)
task <- fromJSON(at("task.json"))
x <- matrix(readBin(at("x.bin"), "double", file.size(at("x.bin")) / 8), nrow = length(task$time))
z <- x[, seq_len(task$clinical), drop = FALSE]
genes <- x[, seq_len(ncol(x)) > task$clinical, drop = FALSE]
y <- Surv(task$time + 1, task$event)  # glmnet refuses a time of zero, and only the order matters

tune <- function(design, alpha, penalties) {
  factors <- as.numeric(seq_len(ncol(design)) > task$clinical)
  fit <- suppressWarnings(cv.glmnet(
    design, y, family = "cox", alpha = alpha, lambda = penalties * mean(factors), penalty.factor = factors,
    foldid = task$fold + 1, standardize = FALSE, cox.ties = task$ties
  ))
  as.vector(design %*% fit$glmnet.fit$beta[, min(task$chosen + 1, length(fit$glmnet.fit$lambda))])
}

work <- switch(arguments[1],
  "cv.glmnet" = function() tune(x, 1, task$penalties),
  "SVD, cv.glmnet" = function() {
    parts <- svd(genes, nv = 0)
    kept <- parts$d > 1e-8 * parts$d[1]
    tune(cbind(z, sweep(parts$u[, kept], 2, parts$d[kept], "*")), 0, task$penalties / nrow(x))
  },
  "coxph.fit loop" = function() {
    fit <- function(design, start, steps) {
      coxph.fit(design, y, NULL, NULL, start, coxph.control(iter.max = steps), NULL, task$ties, NULL, resid = FALSE)
    }
    start <- c(fit(z, NULL, 30)$coefficients, 0)
    vapply(seq_len(ncol(genes)), function(gene) fit(cbind(z, genes[, gene]), start, 0)$score, 0)
  },
  "survivalROC" = function() vapply(task$horizons, function(horizon) {
    survivalROC(task$time, task$event, task$risk, predict.time = horizon, span = 0.25 * nrow(x)^-0.2)$AUC
  }, 0)
)

times <- c()
while (length(times) < 5 && sum(times) < 3) times <- c(times, system.time(values <- work())[["elapsed"]])
write_json(list(seconds = min(times), values = values), at("answer.json"), auto_unbox = TRUE, digits = NA)
