# Only a launcher's sweep writes Hydra's own files, and they stay inside the study's folder.
defaults:
  - _self_

hydra:
  sweep:
    dir: ${output}/launcher/${now:%Y-%m-%d_%H-%M-%S}
  job:
    chdir: false
