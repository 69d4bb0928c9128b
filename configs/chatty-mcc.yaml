# CHATTY (arXiv 2304.09623) with MCC: GVB with two bridges, which it calls transport layers.
extends: source-only
network: {bridges: 2}
losses: {gvb: 1, transport: 0.0001, mcc: 1, mcc_temperature: 0.5}
