defaults:
  - _self_
  - launching
  - experiment: null
  - dataset: null
  - method: null
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

# experiment=NAME        a ready study: quickstart, bovelstad2009, chen2009, or a YAML file
# dataset=NAME           the cohort (gse1992); dataset.OPTION=... sets its options
# method=NAME            the method (bayes_ridge); method.PARAMETER=... sets its parameters
# pathways=go_bp         puts gene sets (or a GMT file's) before the method; also pathways.OPTION=...
covariates: null         # genomic, combined or clinical; combined where the cohort has covariates
label: null              # your own name for the model
primary: null            # the method or label whose comparison is named in advance; bayes_ridge
added_value: true        # test once, on all patients, whether the genes carry information

splits: 50               # or by_group, to leave out each dataset.group in turn
seed: 0
train_size: null         # a count or a share; two thirds

ties: null               # breslow or efron
curved: null             # numeric covariates to enter as splines, such as [age]
clip: null               # winsorise each gene at this training quantile; 0.025, and 0 for none
standardize: null        # scale genes to unit variance; true
cv: null                 # folds for tuning; 10
tuner: null              # optuna, in place of the method's own grid
trials: null             # Optuna's budget for each training set

metrics: null            # a list; all of them
metric_options: {}       # such as metric_options.auc.span=0.1
horizons: null           # a list such as [3y,5y]; round times that suit the follow-up

output: results          # the study's folder; a second run adds to it
force: false             # fit again what the store already has
report: true             # write report.html and its figures
workers: null            # processes; one for each core
cluster: null            # a Dask scheduler, such as tcp://host:8786
time_limit: 3600         # seconds for one model on one split
plugins: []              # loose plugin files, such as [my_method.py]
tracking:
  enabled: true          # log to MLflow
  patient_rows: false    # also send it each test patient's id and risk

datasets: null           # an experiment's cohorts
models: null             # an experiment's models
train_sizes: {}          # an experiment's train_size, by dataset
