"""How much memory this process may still take."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    process = psutil.Process()
    used, limits = process.memory_info(), [int(psutil.virtual_memory().available)]
    if psutil.LINUX:
        if (most := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(most - used.vms)
        # Containers and SLURM set their limits on this process's control group, or on one above it.
        group = Path(Path("/proc/self/cgroup").read_text().strip().rpartition(":")[2].lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):
                limits.append(
                    int(Path("/sys/fs/cgroup", folder, "memory.max").read_text()) - used.rss
                )
    return min(limits)
