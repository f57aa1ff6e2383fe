# @package _global_
# The clinical model, Bøvelstad's seven methods and the default one on the lymphoma cohort.
splits: 10
datasets: [dlbcl]
models: [clinical, univariate, pcr, spcr, pls, spls, ridge, lasso, bayes_ridge]
