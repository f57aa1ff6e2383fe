# @package _global_
# The clinical model and Bøvelstad's seven methods on the lymphoma cohort.
splits: 10
datasets: [dlbcl]
models: [clinical, univariate, pcr, spcr, pls, spls, ridge, lasso]
