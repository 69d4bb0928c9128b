# The paper's baseline: cross-entropy alone. No target row enters training.
extends: paper
losses: {cdan: 0, im: 0, mcc: 0, mmd: 0, plmmd: 0}
