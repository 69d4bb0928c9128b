# NCT-CRC-HE and Kather 2016. The latter counts smooth muscle as stroma, and mucus as debris.
TUM: tumor
STR: stroma
MUS: stroma
LYM: lymphocytes
DEB: debris
MUC: debris
NORM: mucosa
ADI: adipose
BACK: empty
01_TUMOR: tumor
02_STROMA: stroma
03_COMPLEX: null
04_LYMPHO: lymphocytes
05_DEBRIS: debris
06_MUCOSA: mucosa
07_ADIPOSE: adipose
08_EMPTY: empty
