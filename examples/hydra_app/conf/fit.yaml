defaults:
  - model: cubic
  - _self_

steps: 2000
lr: 0.5
resume: false
output_dir: ${hydra:runtime.output_dir}
