"""Finding a run's patches in another listing of them."""

import os
from collections import Counter
from collections.abc import Callable, Sequence

_WAYS: list[Callable[[str, str], str]] = [
    lambda root, path: os.path.normpath(os.path.join(root, path)),
    lambda _, path: os.path.normpath(path),
    lambda _, path: os.path.basename(path),
]


def match(
    wanted: Sequence[str], wanted_root: str, paths: Sequence[str], root: str
) -> list[int | None]:
    """Give each wanted path its row in `paths`, or None.

    Paths are compared by where they lead; or else as written; or else by file name, where that
    is unique. Rows are never paired by position.
    """
    for key in _WAYS:
        ours, theirs = (
            [key(wanted_root, path) for path in wanted],
            [key(root, path) for path in paths],
        )
        repeated = {
            name for side in (ours, theirs) for name, uses in Counter(side).items() if uses > 1
        }
        known = {name: row for row, name in enumerate(theirs) if name not in repeated}
        if any(name in known for name in ours):
            return [known.get(name) for name in ours]
    return [None] * len(wanted)
