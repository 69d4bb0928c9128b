"""Building a model without drawing the random weights that loading would only replace."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

# A mode sees some of nn.init's functions whole, and the others as the methods that they call.
_DRAWS = {
    *(nn.init.kaiming_uniform_, nn.init.uniform_, nn.init.normal_),
    *(Tensor.uniform_, Tensor.normal_, Tensor.erfinv_),
}


class Undrawn(TorchFunctionMode):
    """A parameter to be drawn starts as NaN, so it cannot pass for trained if weights lack it.

    The meta device does not serve: it would also empty the buffers that no weights file holds.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _DRAWS and isinstance(
            one := args[0] if args else kwargs["tensor"], nn.Parameter
        ):
            one.data.fill_(torch.nan)
            return one
        return func(*args, **kwargs)
