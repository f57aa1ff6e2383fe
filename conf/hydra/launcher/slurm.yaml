# A SLURM job for each cohort and model, with a worker for each of its cores.
defaults:
  - submitit_slurm

cpus_per_task: 8
mem_gb: 16
timeout_min: 240
max_num_timeout: 3  # a job that is requeued carries on from the store
array_parallelism: 32
