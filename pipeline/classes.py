"""Class names. They are matched by name, whatever its case, and never by position."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

from pipeline.errors import HistoshiftError


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()  # macOS decomposes accents


def rename(
    labels: Sequence[str], class_map: Mapping[str, str], classes: Iterable[str] = ()
) -> list[str]:
    """Apply `class_map`, and give each class one spelling: that in `classes`, if it is there."""
    mapping = {_key(old): new for old, new in class_map.items()}
    spellings = {_key(name): name for name in classes}
    names = {}
    for label in sorted(set(labels)):
        mapped = mapping.get(_key(label), label)
        names[label] = spellings.setdefault(_key(mapped), mapped)
    return [names[label] for label in labels]


def source_classes(
    labels: Sequence[str], origin: object, describe: Callable[[int], str]
) -> list[str]:
    """Return the sorted classes of a source, which needs a label in every row and two classes."""
    if not any(labels):
        raise HistoshiftError(
            f"The source {origin} has no labels. Put its patches in one folder for each class, "
            "or list them in a manifest with a 'label' column."
        )
    if "" in labels:
        raise HistoshiftError(
            f"The source patch {describe(labels.index(''))} has no label. Label it, or leave it "
            "out."
        )
    classes = sorted(set(labels))
    if len(classes) < 2:
        raise HistoshiftError(
            f"The source {origin} has one class only, '{classes[0]}'. Give the folder that holds "
            "two or more class folders, or a manifest with two or more labels."
        )
    return classes
