"""One step of a field along one spatial axis: which cells a single cell reads."""

from guiapp.core.field import boxes
from guiapp.core.links.cells import ALL, Cells
from guiapp.core.step import Step


def cells_tapped(step: Step, source: int, axis: int, cell: int) -> Cells | None:
    """What output `cell` reads of the layer's input number `source`. None where that is only known as a bound."""
    assert step.tensor
    tensor, box = step.inputs[source], [ALL] * len(step.tensor.dims)
    box[step.tensor.spatial[axis]] = 1 << cell
    cover = boxes.back(boxes.Cover((tuple(box),)), step.links[source], tensor.dims, step.tensor.dims)
    cells = 0
    for read in cover.boxes:
        cells |= read[tensor.spatial[axis]]
    return cells if cover.exact else None
