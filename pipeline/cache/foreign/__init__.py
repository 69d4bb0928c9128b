"""Other tools' features: CLAM, TRIDENT and STAMP folders, and .npz files."""
