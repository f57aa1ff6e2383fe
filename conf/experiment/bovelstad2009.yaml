# @package _global_
# Bøvelstad, Nygård and Borgan (2009): the clinical model, and seven methods with and without it.
splits: 50
datasets: [breast, dlbcl, neuroblastoma]
train_sizes: {breast: 200, dlbcl: 150, neuroblastoma: 240}
covariates: [genomic, combined]
clip: 0  # the paper does not winsorise
primary: ridge
models: [clinical, univariate, pcr, spcr, pls, spls, ridge, lasso]
