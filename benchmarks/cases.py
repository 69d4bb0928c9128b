"""The cases of a folder laid out as tasks/NAME/source.csv and tasks/NAME/target-MIX.csv."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks import bench
from pipeline.cache.reader import FeatureCache
from pipeline.config import Config, load_config
from pipeline.patches.inputs import open_input
from pipeline.runtime.device import choose_device
from pipeline.stages.extraction import Extraction
from pipeline.stages.write_cache import keep_current


@dataclass(frozen=True)
class Case:
    task: str
    mix: str
    source: FeatureCache
    target: FeatureCache


def cases(folder: Path, config: Config) -> Iterator[Case]:
    """Yield each case with its caches, which are kept and reused while they are current."""
    stage_one = config.model_dump_json(include={"stain", "encoder"})
    tasks = sorted(path.parent for path in folder.glob("tasks/*/source.csv"))
    if not tasks:
        raise SystemExit(f"{folder} has no tasks/NAME/source.csv.")
    for task in tasks:
        job = Extraction.new(open_input(task / "source.csv"), config, choose_device())
        caches = {}
        for manifest in [task / "source.csv", *sorted(task.glob("target-*.csv"))]:
            views = config.views.count if manifest.stem == "source" else 1
            varied = config.views.model_dump_json() if views > 1 else ""
            key = hashlib.sha256(
                f"{stage_one}{job.spec.mpp}{varied}".encode() + manifest.read_bytes()
            )
            path = bench.WORK / "caches" / f"{key.hexdigest()[:16]}.zarr"
            # Stage two chooses its stages itself, so let no choice of them ask for a new cache.
            recipe = load_config(config, {"views.count": views, "network.stages": job.spec.stages})
            own = replace(job, patches=open_input(manifest), config=recipe)
            caches[manifest.stem.removeprefix("target-")] = keep_current(own, path)
        source = caches.pop("source")
        for mix, target in caches.items():
            yield Case(task.name, mix, source, target)
