# GVB-GD (Cui et al. 2020): vanishing bridges on the classifier and on the discriminator.
extends: source-only
network: {bridges: 1}
losses: {gvb: 1, bridge: 1, discriminator_bridge: 1}
