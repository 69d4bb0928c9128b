# DANN (Ganin et al. 2016): a discriminator on the bottleneck's features.
extends: source-only
losses: {dann: 1}
