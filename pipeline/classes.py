"""Class names. They are matched by name, whatever its case, and never by position."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

from pipeline.errors import HistoshiftError

type ClassMap = Mapping[str, str | None]
MAX_CLASSES = 1000


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()  # macOS decomposes accents


def rename(labels: Sequence[str], class_map: ClassMap, classes: Iterable[str] = ()) -> list[str]:
    """Apply `class_map`, and give each class one spelling: that in `classes`, if it is there.

    A label that the map leaves out becomes "".
    """
    mapping = {_key(old): new or "" for old, new in class_map.items()}
    spellings = {_key(name): name for name in classes}
    names = {}
    for label in sorted(set(labels)):
        mapped = mapping.get(_key(label), label)
        names[label] = spellings.setdefault(_key(mapped), mapped)
    return [names[label] for label in labels]


def source_labels(
    labels: Sequence[str],
    class_map: ClassMap,
    origin: object,
    describe: Callable[[int], str],
    *,
    tiles: bool,
) -> list[str]:
    """Return a source's labels, renamed. Rows with "" are left out of training.

    Those are what the map leaves out, and `tiles` that no annotation covers. A patch needs a label.
    """
    if not any(labels):
        raise HistoshiftError(
            f"The source {origin} has no labels. Put its patches in one folder for each class, "
            "or list them in a manifest with a 'label' column. Slides take labels from QuPath "
            "GeoJSON beside them, and other tools' features from --labels."
        )
    if "" in labels and not tiles:
        raise HistoshiftError(
            f"The source patch {describe(labels.index(''))} has no label. Label it, or leave it "
            "out."
        )
    names = rename(labels, class_map)
    classes = classes_in(names)
    if len(classes) < 2:
        state = f"one class only, '{classes[0]}'" if classes else "no class that classes.map keeps"
        raise HistoshiftError(
            f"The source {origin} has {state}. Give the folder that holds two or more class "
            "folders, or a manifest with two or more labels."
        )
    refuse_too_many(len(classes), origin)
    return names


def classes_in(labels: Iterable[str]) -> list[str]:
    return sorted(set(labels) - {""})


def refuse_too_many(classes: int, origin: object) -> None:
    if classes > MAX_CLASSES:
        raise HistoshiftError(
            f"{origin} has {classes:,} classes, and the limit is {MAX_CLASSES:,}. Check that its "
            "labels are classes, and not names of patches or slides."
        )
