"""The calls of the public API that take a live model as well as a network, or load something large."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from guiapp.analysis import Analysis
from guiapp.core.network import Network
from guiapp.formats.live import from_model

if TYPE_CHECKING:
    from guiapp.notebook.exploring import Explorer
    from guiapp.ui.showing import WindowProcess


def analyse(network: Any, runtime: str | None = None, input_shape: Any = None) -> Analysis:
    """Infer every layer of a network, or of a PyTorch or Keras model. What does not fit gives problems.

    For a model with several inputs, `input_shape` is a list, or a dictionary by name. Raises ValueError for an unknown
    runtime or an `input_shape` that is not a shape, and LoadError for a model that cannot be recorded.
    """
    if not isinstance(runtime, str | None):
        raise ValueError("The second argument of analyse is a runtime. Give the input by name, as input_shape=...")
    if isinstance(network, Network):
        return Analysis.of(network, runtime, input_shape)
    return Analysis.of(_recorded(network, input_shape), runtime)


def _recorded(model: Any, input_shape: Any, /, *inputs: Any, **keywords: Any) -> Network:
    if isinstance(input_shape, Mapping):
        return from_model(model, *inputs, **input_shape, **keywords)
    return from_model(model, *inputs, *_each_input(input_shape), **keywords)


def _each_input(given: Any) -> Sequence[Any]:
    first: Any = given[0] if isinstance(given, list | tuple) and given else None
    has_several = isinstance(first, list | tuple) or len(getattr(first, "shape", ())) > 0
    return () if given is None else given if has_several else (given,)


def show(
    subject: Any, /, *inputs: Any, input_shape: Any = None, layer: str | None = None, block: bool = False,
    **keywords: Any,
) -> "WindowProcess":  # fmt: skip
    """Open the window on an analysis, a network, or a model with its inputs as for `from_model`.

    The window is a process of its own, and the call returns once it is up. With `block`, the call waits until it is
    closed, and meanwhile records the model again where a new input size needs that. Raises RuntimeError if no window
    can be opened.
    """
    from guiapp.ui.showing import open_elsewhere

    if not isinstance(subject, Analysis | Network):
        analysis = Analysis.of(_recorded(subject, input_shape, *inputs, **keywords))
    elif keywords or len(inputs) + (input_shape is not None) > 1:
        raise TypeError("A network takes one input shape at most. Further inputs are for a live model.")
    else:
        network = subject if isinstance(subject, Network) else replace(subject.network, runtime=subject.runtime.id)
        analysis = Analysis.of(network, None, inputs[0] if inputs else input_shape)
    return open_elsewhere(analysis.network, analysis[layer].name if layer else None, block)


def explore(
    network: Network | Analysis,
    view: str | None = None,
    layer: str | None = None,
    *,
    theme: str = "light",
    **options: Any,
) -> "Explorer":
    """A notebook's widget: a figure of `plot`'s under sliders for a layer's window, the input's size and the variables.

    By default it shows the sliding window. Raises ImportError without ipywidgets.
    """
    from guiapp.notebook.exploring import explorer

    return explorer(network, view, layer, theme, options)
