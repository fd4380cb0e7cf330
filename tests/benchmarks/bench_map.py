"""From an edit, a fold or the mouse to the repainted map, against the textbook redraw."""

import tempfile
from itertools import cycle
from time import perf_counter

from PySide6.QtCore import QPoint, QSettings
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import guiapp
from guiapp.ui import launch
from tests.benchmarks.bench_window import against_redraw
from tests.benchmarks.networks import recorded, residual_stack
from tests.benchmarks.timing import Comparison, textbook_redraw


def _window(network):
    window = launch.open_window(network)
    window.resize(1440, 900)
    window.activateWindow()
    canvas = window.views.open("Map").canvas
    QTest.qWait(300)
    return window, window.document, canvas


def _map_comparisons(title, network, share):
    window, document, canvas = _window(network)
    convolutions = [layer.name for layer in network.layers if layer.type in ("conv", "linear")]
    layer = convolutions[len(convolutions) // 2]
    for state in ("folded", "open") if document.analysis.blocks else ("open",):
        if state == "open":
            document.set_folded(())
        name = f"{title}, {state}"
        document.select([layer])
        biases = cycle([not network[layer].bias, network[layer].bias])
        yield against_redraw(f"{name}: edit", lambda biases=biases: document.change(layer, "bias", next(biases)), share)
        choices = cycle(convolutions[:: len(convolutions) // 5])
        yield against_redraw(f"{name}: selection", lambda choices=choices: document.select([next(choices)]), share)
        document.select([layer])
        if groups := document.analysis.blocks.ancestors(layer):
            toggled = {groups[0 if state == "folded" else -1].name}
            yield against_redraw(f"{name}: fold", lambda t=toggled: document.set_folded(document.folded ^ t), share)
            if state == "open":
                # Folding back finds its layout kept, and this never does.
                others = cycle(
                    [group.name for group in document.analysis.blocks.values() if group.depth == groups[-1].depth]
                )
                yield against_redraw(
                    f"{name}: fold of another block each time", lambda o=others: document.set_folded({next(o)}), share
                )
                document.set_folded(())
    canvas.look_through(canvas.camera.zoomed(0.7, (0, 0)))
    canvas.bring_into_sight(canvas.figure.spot_of(layer).rect)
    QTest.qWait(150)
    boxes = [QPoint(*map(round, canvas.camera.to_page(box).centre)) for box in canvas.figure.layout.boxes]
    spots = cycle([spot for spot in boxes if canvas.viewport.contains(spot)])
    yield against_redraw(f"{title}: hover", lambda: QTest.mouseMove(canvas, next(spots)), 1 / 30)
    steps = cycle([(-12, 2)] * 9 + [(12, -2)] * 9)
    yield against_redraw(f"{title}: pan", lambda: canvas.look_through(canvas.camera.moved(*next(steps))), 1 / 30)
    factors = cycle([1.1] * 3 + [1 / 1.1] * 3)
    yield against_redraw(f"{title}: zoom", lambda: canvas.zoom_by(next(factors)), 1 / 30)
    yield against_redraw(
        f"{title}: sharp picture after a zoom", lambda: (canvas.zoom_by(next(factors)), canvas.redraw()), None
    )
    document.history.setClean()
    window.close()


class _LongestBlock(Comparison):
    """`ours` reports the longest that the window went without answering."""

    def measure(self):
        return min(self.ours() for _ in range(3)), Comparison.measure(
            Comparison("", self.reference, "", self.reference, rounds=3)
        )[1]


def _very_large():
    window, document, canvas = _window(residual_stack(9996))

    def longest(act):
        def run():
            pauses, start = [], perf_counter()
            act()
            while len(pauses) < 3 or not canvas.is_ready:
                pauses.append(perf_counter() - start)
                start = perf_counter()
                QApplication.processEvents()
            return max([*pauses, perf_counter() - start])

        return run

    styles, shapes = cycle(["volumes", "boxes"]), cycle([True, False])
    for name, act in (
        ("laying out anew", lambda: canvas.set_look(canvas.look._replace(shapes=next(shapes)))),
        ("fitting", canvas.fit),
        ("another style", lambda: canvas.set_look(canvas.look._replace(style=next(styles)))),
        ("an edit", lambda: document.change("conv1000", "bias", not document.network["conv1000"].bias)),
    ):
        yield _LongestBlock(
            f"10,000 layers, longest block: {name}", longest(act), "textbook redraw", textbook_redraw(), 1
        )
    document.history.setClean()
    window.close()


def comparisons():
    launch.application()
    cases = [
        ("ResNet-50", guiapp.example("resnet-50"), 1 / 10),
        *((title, recorded(title), 1 / 10) for title in ("Inception-v3", "Swin-T", "DenseNet-264")),
        ("1,000 layers", residual_stack(1000), 1 / 5),
    ]
    with tempfile.TemporaryDirectory() as settings:
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, settings)
        for case in cases:
            yield from _map_comparisons(*case)
        yield from _very_large()
