"""From an edit, a fold, a selection or an undo to the repainted list, against the textbook redraw.

Each is timed in the whole window as it opens, and in the list alone, which includes the analysis and its warnings.
"""

import tempfile
from itertools import chain, count, cycle

from PySide6.QtCore import QSettings
from PySide6.QtTest import QTest

import guiapp
from guiapp.ui import launch
from guiapp.ui.document import Document
from guiapp.ui.layer_list.pane import LayerPane
from tests.benchmarks.bench_window import hovering, repainted
from tests.benchmarks.networks import dense_stack, recorded, residual_stack
from tests.benchmarks.timing import Comparison, textbook_redraw


def _actions(document):
    """With every group open, which is the slower state."""
    network = document.network
    weighted = [layer.name for layer in network.layers if layer.type in ("conv", "linear")]
    layer = weighted[len(weighted) // 2]
    document.set_folded(())
    document.select([layer])

    def edit():
        document.end_run()
        document.change(layer, "bias", not document.network[layer].bias)

    yield "edit", edit
    history = cycle([document.undo, document.redo])
    yield "undo", lambda: next(history)()
    if groups := document.analysis.blocks.ancestors(layer):
        yield "fold", lambda: document.set_folded(document.folded ^ {groups[-1].name})
    choices = cycle(weighted[:: len(weighted) // 5])
    yield "selection", lambda: document.select([next(choices)])


def _on_a_model(window):
    """On the last weighted layer with positions, whose field is the deepest."""
    document = window.document
    network = document.network
    document.select(
        [[each.name for each in document.analysis if each.type in ("conv", "linear") and len(each.shape) > 2][-1]]
    )
    for view in ("Axis", "Receptive field"):
        canvas = window.views.open(view)
        QTest.qWait(200)
        yield f"hover on the unit, {view} view", hovering(canvas, "unit"), 1 / 30
    shapes = ((1, 3, side, side) for side in count(256, 32))
    yield "new input size", lambda: document.apply(network.with_input_shape(next(shapes)), "Resize"), 1 / 10


def _in(widget, size, title, share, more=()):
    widget.resize(*size)
    widget.show()
    QTest.qWait(200)
    for name, act, target in chain(((*action, share) for action in _actions(widget.document)), more):
        yield Comparison(f"{title}: {name}", repainted(act), "textbook redraw", textbook_redraw(), target, 3, 4)
    widget.document.history.setClean()
    widget.close()


def comparisons():
    launch.application()
    cases = [
        ("ResNet-50", guiapp.example("resnet-50"), 1 / 10),
        *((title, recorded(title), 1 / 10) for title in ("Inception-v3", "Swin-T", "DenseNet-264")),
        ("1,000 layers", residual_stack(1000), 1 / 5),
        ("10,000 layers", residual_stack(9996), 1),
        ("3,600 densely joined layers", dense_stack(3600), 1),
    ]
    with tempfile.TemporaryDirectory() as settings:
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, settings)
        for title, network, share in cases:
            yield from _in(LayerPane(Document(network)), (420, 800), f"{title}, list alone", share)
            window = launch.open_window(network)
            yield from _in(window, (1440, 900), f"{title}, window", share, _on_a_model(window) if share < 1 / 5 else ())
