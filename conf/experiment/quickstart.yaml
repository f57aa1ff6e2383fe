# @package _global_
# The clinical model and Bøvelstad's seven methods on a cohort that needs no download.
splits: 5
datasets: [gse1992]
models: [clinical, univariate, pcr, spcr, pls, spls, ridge, lasso]
