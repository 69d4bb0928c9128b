# DAL (Gupta, Das and Sethi, arXiv 2309.17172).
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
  bridges: 0
  discriminator: 1024
  discriminant: false
  shrinkage: 2
teacher:
  neighbours: 10
  smoothing: 0.92
  own_share: 0.25
  recentring: 0.3
  border_axes: 48
  mix: false
losses:
  ce: 1.0
  cdan: 1.0
  im: 0.05
  mcc: 1.4
  mmd: 0.54
  plmmd: 0.54
  distil: 0
  dann: 0
  gvb: 0
  bridge: 0
  discriminator_bridge: 0
  transport: 0
  patch: 0
  mcc_temperature: 2.5
  cdan_entropy_weights: false
train:
  epochs: 20
  min_epoch_steps: 20
  max_epoch_steps: null
  batch_size: 32
  optimiser: adamw
  schedule: constant
  learning_rate: 0.001
  discriminator_learning_rate: null
  weight_decay: 0.001
  max_gradient_norm: null
  check_seeds: 0
  seed: 0
fine_tune:
  learning_rate: 0.00001
  freeze_batch_norm: false
  checkpointing: auto
classes:
  map: {}
