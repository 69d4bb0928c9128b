# DAL (Gupta, Das and Sethi, arXiv 2309.17172) on a frozen encoder.
# Every other config starts from this one. docs/config.md explains each setting.
extends: null
stain:
  method: vahadane
  scope: patch
  reference: null
encoder:
  name: resnet152.tv_in1k
  weights: null
  stages: [1, 2, 3, 4]
  size: 224
  precision: auto
views:
  count: 1
  flip: true
  stain: 0
  saturation: 0
  blur: 0
  noise: 0
  zoom: 1
network:
  stages: [4]
  bottleneck: 256
  discriminator: 1024
  discriminant: false
  shrinkage: 2
teacher:
  neighbours: 10
  smoothing: 0.92
  prior: 0.3
  mix: false
losses:
  ce: 1.0
  cdan: 1.0
  im: 0.05
  mcc: 1.4
  mmd: 0.54
  plmmd: 0.54
  distil: 0
  mcc_temperature: 2.5
  cdan_entropy_weights: false
train:
  epochs: 20
  min_epoch_steps: 20
  max_epoch_steps: null
  batch_size: 32
  learning_rate: 0.001
  weight_decay: 0.001
  check_seeds: 0
  seed: 0
classes:
  map: {}
