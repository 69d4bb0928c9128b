# The strongest baseline: `default`, with every gain that needs no target.
extends: default
losses: {cdan: 0, im: 0, mcc: 0, mmd: 0, plmmd: 0, distil: 0}
train: {check_seeds: 0}
