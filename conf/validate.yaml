defaults:
  - _self_
  - dataset: null

# dataset=NAME           the outside cohort; for files, the model names the covariates and the transform
model: model.json        # from `coxbench fit`
output: results          # tables and a figure go to OUTPUT/validation/MODEL-on-COHORT
metrics: null            # a list; all of them
horizons: null           # a list such as [3y,5y]; three round times that both cohorts cover
resamples: 1000          # for the bootstrap intervals
seed: 0
rescale: false           # for another platform: give each gene the training mean and standard deviation
impute_absent: false     # give the training mean to genes that the table lacks
check_scale: true        # refuse expression that is on another scale
plugins: []              # loose plugin files, such as [my_metric.py]
