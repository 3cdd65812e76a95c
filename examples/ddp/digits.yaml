epochs: 30
lr: 0.1
width: 64
batch_size: 64 # for each rank
seed: 0
resume: false # `wattrun resume` sets this
