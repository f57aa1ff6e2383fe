# A job for each core, each with one worker.
defaults:
  - joblib

n_jobs: -1
