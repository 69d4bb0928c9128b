# NCT-CRC-HE and CRC-TP, as the paper's six classes. null leaves a class out.
NORM: Benign
TUM: Tumor
MUS: Muscle
STR: Stroma
DEB: Debris
LYM: Inflammatory
ADI: null
BACK: null
MUC: null
Complex Stroma: null
