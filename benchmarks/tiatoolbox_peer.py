"""Runs in tiatoolbox's own environment: print the seconds that its Vahadane takes for an .npy."""

import sys
import time

import numpy as np
from tiatoolbox.tools.stainnorm import VahadaneNormalizer

reference, patches = np.load(sys.argv[1]), np.load(sys.argv[2])
normalizer = VahadaneNormalizer()
normalizer.fit(reference)
normalizer.transform(patches[0].copy())
start = time.perf_counter()
for patch in patches:
    normalizer.transform(patch)
print(time.perf_counter() - start)
