"""Huge memory pages for large tensors."""

import os
import sys


def use_huge_pages() -> None:
    """Call this before torch is imported. It is for a process of our own, not for a library's user.

    The system clears each new tensor's memory a page at a time, and with small pages that is much
    of a training step on the CPU.
    """
    if sys.platform == "linux":
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
