"""YAML as people type it, within limits. Every scalar stays text until its setting reads it."""

import re
from pathlib import Path
from typing import Any

import yaml
from yaml.reader import ReaderError

from pipeline.errors import HistoshiftError

MAX_BYTES, MAX_DEPTH = 256 << 10, 8


def read_yaml(path: Path) -> Any:
    with path.open("rb") as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise HistoshiftError(
            f"{path} is over {MAX_BYTES >> 10} KiB. Is it the file that you meant?"
        )
    return parse_yaml(text, path)


class _Loader(yaml.BaseLoader):
    """Keeps scalars as text, so that classes named `no` or `01` survive, and refuses repeats."""

    depth = 0

    def peek(self, index: int = 0) -> str:
        """Show the scanner a tab as a space. Inside a value it is kept."""
        character: str = super().peek(index)
        return " " if character == "\t" else character

    def get_single_node(self) -> Any:
        # Text pasted from a web page has no-break spaces in its indents, and after its keys.
        self.buffer = re.sub(r"(?m)^[ \xa0]+", lambda indent: " " * len(indent[0]), self.buffer)
        self.buffer = re.sub(r"(?m)^([ \t]*\w[^:\n]*:)\xa0++(?!.*:\s)", r"\1 ", self.buffer)
        indents = "".join(re.findall(r"(?m)^[ \t]+(?=[^\s#\0])", self.buffer))
        if "\t" in indents and " " in indents:  # the nesting depends on a tab's width
            raise yaml.MarkedYAMLError(problem="it is indented with both tabs and spaces")
        return super().get_single_node()

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        mark: Any = event and event.start_mark
        if self.depth >= MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem=f"it nests over {MAX_DEPTH} deep", problem_mark=mark)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        # Aliases of aliases can stand for billions of values.
        if isinstance(event, yaml.AliasEvent) and not _is_flat(node):
            raise yaml.MarkedYAMLError(
                problem="an alias may not hold a nested value", problem_mark=mark
            )
        return node

    def construct_scalar(self, node: Any) -> Any:
        if node.style is None and node.value in ("", "~", "null"):
            return None
        return super().construct_scalar(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{name}' is given twice", problem_mark=key.start_mark
                )
            seen.add(name)
        return super().construct_mapping(node, deep)


def _is_flat(node: Any) -> bool:
    if isinstance(node, yaml.ScalarNode):
        return True
    return (
        isinstance(node, yaml.SequenceNode)
        and len(node.value) <= 8
        and all(isinstance(one, yaml.ScalarNode) for one in node.value)
    )


def parse_yaml(text: str | bytes, origin: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise HistoshiftError(f"{origin} is not valid YAML{line}: {error.problem}.") from None
    except ReaderError as error:
        if error.encoding == "unicode" and error.character:  # zeros are UTF-16 with no mark
            raise HistoshiftError(
                f"{origin} holds the control character U+{error.character:04X}. Delete it."
            ) from None
        raise HistoshiftError(f"{origin} is not UTF-8 text. Save it as UTF-8.") from None
