"""Short, readable and unique names for imported layers."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from guiapp.core.limits import MAX_NAME_LENGTH
from guiapp.formats.builder.values import LONGEST_NAME, Node

_STEMS = {
    "conv_transpose": "up", "depthwise_conv": "depthwise", "binary_conv": "binary", "max_pool": "pool",
    "avg_pool": "pool", "lp_pool": "pool", "batch_norm": "norm", "layer_norm": "norm", "group_norm": "norm",
    "linear": "fc", "upsample": "resize",
}  # fmt: skip


def readable(text: str) -> str:
    return (text if text.isprintable() else "".join(filter(str.isprintable, text))).strip()


def torch_scope(path: str) -> list[str]:
    """The modules in a name such as `/layer1/layer1.0/conv1/Conv`, in which each part may repeat the one before."""
    parts = [part for part in path.split("/")[:-1] if part]
    kept = [part for part, after in zip(parts, [*parts[1:], ""], strict=False) if not after.startswith(f"{part}.")]
    return ".".join(kept).split(".") if kept else []


def weight_scope(name: str) -> list[str]:
    """The modules in a name such as `layer1.0.conv1.weight`."""
    modules, _, last = name.rpartition(".")
    return modules.split(".") if modules and last.startswith("weight") else []


def module_path(node: Node) -> str | None:
    return (readable(".".join(node.scope))[-MAX_NAME_LENGTH:] or None) if node.inputs else None


def short_names(nodes: Sequence[Node]) -> dict[Node, str]:
    """A layer has the author's name for its module, or that name and its kind where a module made several."""
    scopes = {node: tuple(node.scope[-20:]) for node in nodes}
    inner = [scope for node, scope in scopes.items() if scope and node.inputs]
    levels = zip(*inner, strict=False)
    shared = len([*takewhile(lambda level: len(set(level)) == 1, levels)]) if len(set(inner)) > 1 else 0
    parents = {scope[:length] for scope in set(inner) for length in range(1, len(scope))}
    members = Counter(inner)
    owners = {alias: node for node in nodes for alias in node.aliases}
    names: dict[Node, str] = {}
    taken: set[str] = set()
    counts: Counter[str] = Counter()
    for node, scope in scopes.items():
        parts = list(scope[shared:] if node.inputs else scope)
        if not node.inputs:
            parts = [re.sub(r"^serving_default_|:0$", "", part) for part in parts if "::" not in part]
        anonymous = not parts
        owner = owners.get(".".join(parts))
        stands_for_module = (
            owner is node if owner else scope not in parents and (members[scope] <= 1 or _has_weights(node))
        )
        if not parts or (parts[-1] != _stem(node) and (not stands_for_module or parts[-1].isdigit())):
            parts.append(_stem(node))
        stem = name = _shortened(parts) or "layer"
        numbered = anonymous and bool(node.inputs)
        while numbered or name in taken or owners.get(name, node) is not node:
            counts[stem] += 1
            name = f"{stem}{counts[stem]}" if anonymous else f"{stem}_{counts[stem] + 1}"
            numbered = False
        names[node] = name
        taken.add(name)
    return names


def _has_weights(node: Node) -> bool:
    return node.layer.convolves or node.layer.family == "dense"


def _stem(node: Node) -> str:
    if node.type == "opaque":
        return re.split(r"[.>:]", getattr(node.layer, "operator", ""))[-1].lower()
    if getattr(node.layer, "statistic", "") == "range":
        return "quantise"
    return _STEMS.get(node.type, node.function)


def _shortened(parts: list[str]) -> str:
    name = parts.pop()
    if len(name) > LONGEST_NAME:
        # The end tells layers apart; it begins at a whole word if there is one.
        name = re.sub(r"^[^_.]*[_.](?=.{10})|^.", "", name[-LONGEST_NAME - 1 :])
    while parts and len(parts[-1]) + len(name) < LONGEST_NAME:
        name = f"{parts.pop()}.{name}"
    return readable(name)
