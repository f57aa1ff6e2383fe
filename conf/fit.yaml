defaults:
  - _self_
  - dataset: null
  - method: null

# dataset=NAME           the cohort (gse1992); dataset.OPTION=... sets its options
# method=NAME            a linear method; method.PARAMETER=... sets its parameters
# pathways=go_bp         puts gene sets (or a GMT file's) before the method; also pathways.OPTION=...
model: model.json        # the file to write; its tables go beside it
covariates: null         # genomic, combined or clinical; combined where the cohort has covariates
label: null              # your own name for the model
folds: 10                # for out-of-fold scores, each a whole tuned fit; 0 for none
seed: 0

ties: null               # breslow or efron
curved: null             # numeric covariates to enter as splines, such as [age]
clip: null               # winsorise each gene at this training quantile; 0.025, and 0 for none
standardize: null        # scale genes to unit variance; true
cv: null                 # folds for tuning; 10
tuner: null              # optuna, in place of the method's own grid
trials: null             # Optuna's budget for each fit

output: results          # the folder of MLflow's database
plugins: []              # loose plugin files, such as [my_method.py]
tracking:
  enabled: true          # log the model to MLflow
