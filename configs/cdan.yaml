# CDAN (Long et al. 2018): a discriminator on features and predictions together.
extends: source-only
losses: {cdan: 1}
