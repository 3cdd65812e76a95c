defaults:
  - model: small
  - _self_

epochs: 25
threads: 1
seed: 0
data:
  shift_pixels: 1 # each image is also shown moved by up to this much
  test_share: 0.25
optimizer:
  lr: 0.001
  batch_size: 512
