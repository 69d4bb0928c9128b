# TVT (Yang et al. 2023). It changes a ViT's attention, so it needs `adapt --end-to-end`.
extends: source-only
encoder: {name: vit-b16}
network: {bottleneck: null, discriminator: 192}
# TVT counts IM in bits, so its weight of 0.1 is 0.1 / ln 2 here.
losses: {dann: 0.1, patch: 0.01, im: 0.14427}
train:
  optimiser: sgd
  schedule: cosine
  learning_rate: 0.03
  discriminator_learning_rate: 0.003
  weight_decay: 0
  max_gradient_norm: 1
fine_tune: {learning_rate: 0.003}
