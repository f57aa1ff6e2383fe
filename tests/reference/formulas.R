# Writes formulas.json: coxph with splines and interactions, on a simulated trial.
# Run from this folder: Rscript formulas.R
library(survival)
library(splines)

set.seed(1)
n <- 300
data <- data.frame(
  age = round(rnorm(n, 55, 10)), size = round(rgamma(n, 4, 0.15)) + 2, grade = sample(3, n, TRUE),
  nodes = rgeom(n, 0.25) + 1, pgr = round(rexp(n, 0.01) * rbinom(n, 1, 0.85)), hormon = rbinom(n, 1, 0.4)
)
death <- with(data, rexp(n, 0.05 * exp((age - 55)^2 / 300 + 0.3 * grade + 0.4 * log(nodes) - 0.4 * hormon)))
data$rfstime <- ceiling(pmin(death, censoring <- runif(n, 2, 12)) * 12)
data$status <- as.numeric(death <= censoring)
data$grade <- factor(data$grade)
data$hormon <- factor(data$hormon)
train <- data[1:260, ]
test <- data[261:300, ]
thirds <- quantile(unique(train$age), c(1, 2) / 3)
harrell <- quantile(train$age, c(0.05, 0.35, 0.65, 0.95))

# Each is named by its spelling in coxbench.
formulas <- list(
  "ns(age, df=3) + grade + log(nodes)" = ~ ns(age, df = 3) + grade + log(nodes),
  "cr(age, df=3) + grade + age:grade" = ~ ns(age, knots = thirds) + grade + age:grade,
  "rcs(age, 4) * hormon" = ~ ns(age, knots = harrell[2:3], Boundary.knots = harrell[c(1, 4)]) * hormon,
  "bs(size, df=5) + poly(age, 2)" = ~ bs(size, df = 5) + poly(age, 2),
  "ns(log(pgr + 1), knots=c(2, 4)) + I(age > 50) * hormon" = ~ ns(log(pgr + 1), knots = c(2, 4)) + I(age > 50) * hormon,
  "grade * hormon + sqrt(nodes)" = ~ grade * hormon + sqrt(nodes),
  "hormon:nodes + I(age^2 / 100) + I(grade == 3 & size > 20)" = ~ hormon:nodes + I(age^2 / 100) + I(grade == 3 & size > 20)
)
fits <- lapply(formulas, function(formula) {
  fit <- coxph(update(formula, Surv(rfstime, status) ~ .), train, ties = "efron", eps = 1e-11)
  risk <- function(rows) suppressWarnings(predict(fit, rows, type = "lp"))
  rows <- model.matrix(fit, transform(train[c(1, 1), ], age = c(60, 50)))
  change <- rows[1, ] - rows[2, ]
  list(
    coef = unname(coef(fit)),
    test_risk = unname(risk(test) - mean(risk(train))),
    age_60_against_50 = c(sum(change * coef(fit)), sqrt(change %*% vcov(fit) %*% change))
  )
})
columns <- c("age", "size", "grade", "nodes", "pgr", "hormon", "rfstime", "status")
jsonlite::write_json(list(data = lapply(rbind(train, test)[columns], function(x) as.numeric(as.character(x))), fits = fits), "formulas.json", digits = 10)
