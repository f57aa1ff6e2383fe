defaults:
  - _self_
  - dataset: null
  - method: null

# NAME ...               the methods, datasets or metrics to check
# method.PARAMETER=...   a method's parameters; dataset.OPTION=... a dataset's options
metric_options: {}       # such as metric_options.auc.span=0.1
plugins: []              # loose plugin files, such as [my_method.py]
