"""Analysing other networks during a search, without getting in the way of the next keystroke."""

from weakref import WeakKeyDictionary

from guiapp.advice.pausable import Pausable
from guiapp.core.field.joins import with_running_joins
from guiapp.core.field.reach import measure
from guiapp.core.inference import Inference, run
from guiapp.core.memo import Memo, memo_for
from guiapp.core.network import Lineage, Network
from guiapp.core.runtimes.base import Runtime
from guiapp.core.sizes import Shape

_LAYERS_BETWEEN_PAUSES = 150
# Each beginning is gone over again, so the work grows with their number.
_MAX_PAUSES = 5
# Trials of fixes mostly agree below the error, where the network itself has no results to offer.
_LATEST_TRIAL: WeakKeyDictionary[Lineage, Memo] = WeakKeyDictionary()


def analysed(network: Network, runtime: Runtime) -> Pausable[Inference]:
    """Ever longer beginnings of the network are run first. Each finds most of its steps remembered."""
    count, memo = len(network.layers), _LATEST_TRIAL.get(network.lineage)
    memo = (memo if memo and len(memo.steps) <= 2 * count else memo_for(network)).copy()
    stretch = max(_LAYERS_BETWEEN_PAUSES, -(-count // _MAX_PAUSES))
    for stop in range(stretch, count, stretch):
        steps = run(Network(network.layers[:stop], layout=network.layout), runtime, memo.steps)
        yield
        measure(with_running_joins(steps), memo.reaches)
        yield
    analysis = Inference(network, runtime, run(network, runtime, memo.steps), memo)
    _LATEST_TRIAL[network.lineage] = memo
    yield
    return analysis


def at_shape(analysis: Inference, shape: Shape) -> Pausable[Inference]:
    network = analysis.network.with_input_shape(shape)
    yield
    return (yield from analysed(network, analysis.runtime))
