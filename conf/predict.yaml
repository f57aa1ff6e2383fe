defaults:
  - _self_
  - dataset: null

# dataset=files          the patients: dataset.expression=FILE, and dataset.clinical=FILE for covariates
model: model.json        # from `coxbench fit`
predictions: predictions.csv
horizons: null           # a list such as [3y,5y]; round times within the training follow-up
impute_absent: false     # give the training mean to genes that the table lacks
check_scale: true        # refuse expression that is on another scale
plugins: []              # loose plugin files, such as [my_dataset.py]
