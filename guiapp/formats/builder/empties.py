"""Where a tensor without cells is a fault. Frameworks compute with most of them, but the core has no such shape."""

from collections.abc import Collection
from functools import partial

from guiapp.formats.builder.values import Node

_JOINING = ("add", "sub", "mul", "div", "maximum", "minimum", "combine", "with_constant", "concat")
_KEEPING_AXES = (*_JOINING, "activation", "cast", "dropout", "slice", "layer_norm", "prelu", "linear", "attach")
_OF_MAPS = ("adaptive_pool", "upsample")
_OF_CHANNELS = ("batch_norm", "group_norm")
_PICKING = ("max", "min", "argmax", "argmin")


def may_be_empty(nodes: dict[str, Node], idle: Collection[str] = ()) -> list[Node]:
    """The slices of which no later layer certainly needs cells. `idle` layers count only for one that is empty now."""
    slices = [node for node in nodes.values() if node.type == "slice" and node.source.tensor and node.source.fits]
    if not slices:
        return []
    # Two tensors that are both empty still match.
    doubtful = {node.name for node in slices if not node.fits} or {node.name for node in slices}
    for node in nodes.values():
        if any(source.name in doubtful for source in node.inputs):
            doubtful.add(node.name)
    needed: dict[str, set[int]] = {}
    for node in reversed(nodes.values()):
        for source in node.inputs if node.tensor else ():
            if source.tensor and source.name in doubtful and not (node.name in idle and source.fits):
                others = [each for each in node.inputs if each.tensor and each.name not in doubtful]
                axes = _needed(node, source, needed.get(node.name, set()), others)
                needed.setdefault(source.name, set()).update(axes)
    return [
        node for node in slices if _from_end(node.source, node.layer.values["axis"]) not in needed.get(node.name, ())
    ]


def _from_end(x: Node, axis: int) -> int:
    return axis if axis < 0 else axis - x.rank


def _needed(node: Node, x: Node, later: set[int], others: list[Node]) -> set[int]:
    """The axes of `x`, from the end, that must have cells, given those of the layer's result that must."""
    kind, settings, axes = node.type, partial(getattr, node.layer), range(-x.rank, 0)
    if "kernel" in node.layer.settings or kind in _OF_MAPS:
        return {*axes[1:]} | later
    if kind in _OF_CHANNELS:
        return {*axes[1:2]} | later
    if kind in _JOINING:
        shapes = [settings("constant_shape", ()), *(each.dims for each in others)]
        if kind == "concat":
            return (later | {*axes} if others else later) - {_from_end(x, settings("axis"))}
        sizes = (pair for dims in shapes for pair in enumerate(dims, -len(dims)))
        return later | {axis for axis, size in sizes if isinstance(size, int) and size > 1}
    if kind == "attach":
        return later - {_from_end(x, settings("axis"))}
    if kind in _KEEPING_AXES:
        return later | {-1} if kind == "linear" else later
    if kind == "pad":
        return {axis for axis in later if node.rank == x.rank >= -axis and node.dims[axis] == x.dims[axis]}
    if kind == "permute":
        return {_from_end(x, axis) for place, axis in enumerate(settings("order"), -node.rank) if place in later}
    if kind == "unsqueeze":
        new = {_from_end(node, axis) for axis in settings("axes")}
        return _matched(axes, [axis for axis in range(-node.rank, 0) if axis not in new], later)
    if kind in ("squeeze", "reduce") and settings("axes"):
        gone = {_from_end(x, axis) for axis in settings("axes")}
        kept = [axis for axis in axes if axis not in gone or node.rank == x.rank]
        passed = _matched(kept, range(-node.rank, 0), later) - gone
        return passed | gone if kind == "squeeze" or settings("mode") in _PICKING else passed
    if kind in ("flatten", "reshape"):
        # The cells of a sample go to some axis whose size is not written out.
        shape = settings("shape", None) or ["batch", -1]
        free = {axis for axis, size in enumerate(shape[1:], 1 - len(shape)) if type(size) is not int or size < 1}
        keeps_batch = node.dims[:1] == x.dims[:1] and shape[0] != -1
        return {*axes[1:]} if free <= later and (keeps_batch or -node.rank in later) else set()
    return set()


def _matched(own: Collection[int], theirs: Collection[int], later: set[int]) -> set[int]:
    return {axis for axis, place in zip(own, theirs, strict=False) if place in later}
