"""A training step recorded once as a CUDA graph. A cached step is mostly the cost of launching."""

import torch
from torch import Tensor

from pipeline.config import Config
from pipeline.learn.batches import Batch
from pipeline.learn.step import SETTLING_STEPS, Step


def can_record(config: Config, device: torch.device) -> bool:
    """A graph holds its learning rates as they were when it was recorded."""
    return device.type == "cuda" and config.train.schedule == "constant"


class GraphedStep(Step):
    """The first steps run as usual, on a side stream, which is the warm-up that recording needs."""

    _graph: torch.cuda.CUDAGraph | None = None
    _stream: torch.cuda.Stream | None = None

    def update(self, batch: Batch, done: int) -> Tensor:
        with torch.cuda.device(self.strength.device):
            self._stream = self._stream or torch.cuda.Stream()
            if done < SETTLING_STEPS:
                self._stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self._stream):
                    terms = super().update(batch, done)
                torch.cuda.current_stream().wait_stream(self._stream)
                return terms
            if self._graph is None:
                self._graph = torch.cuda.CUDAGraph()
                self._inputs = Batch._make(None if one is None else one.clone() for one in batch)
                self.optimiser.zero_grad()
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._terms = super().update(self._inputs, done)
            for recorded, new in zip(self._inputs, batch, strict=True):
                if recorded is not None and new is not None:
                    recorded.copy_(new)
            self._graph.replay()
            return self._terms
