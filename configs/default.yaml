# The paper's two stages, made safe under any mix of classes. docs/method.md gives the reasons.
extends: paper
stain: {scope: cohort}
encoder: {stages: [2, 3, 4], size: null}
views: {count: 8, stain: 0.5, saturation: 0.5, blur: 2, noise: 8, zoom: 2}
network: {stages: [3, 4], discriminator: 128, discriminant: true}
teacher: {mix: true}
losses: {distil: 5}
train: {epochs: 10, max_epoch_steps: 100, check_seeds: 1}
fine_tune: {freeze_batch_norm: true}
