"""Convscope's Python API. Importing it loads neither Qt nor matplotlib."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from guiapp.core.collector import collector_paused, count_as_old

with collector_paused():
    from guiapp.advice.problem import Fix, Problem
    from guiapp.analysis import Analysis
    from guiapp.api import analyse, explore, show
    from guiapp.core.errors import EditError, FieldUnavailable, LoadError
    from guiapp.core.inference import LayerResult
    from guiapp.core.network import Network
    from guiapp.formats.examples import example
    from guiapp.formats.live import from_model
    from guiapp.formats.loading import load
    from guiapp.formats.native import save

    count_as_old()

if TYPE_CHECKING:
    from guiapp.advice.diff.report import diff
    from guiapp.advice.runtimes import compare
    from guiapp.advice.search.fitting import size_report
    from guiapp.advice.search.mirror import mirror
    from guiapp.advice.search.solve import solve
    from guiapp.advice.search.sweep import fitting_sizes
    from guiapp.advice.search.tiles import tiling
    from guiapp.formats.export import ExportError, export
    from guiapp.notebook.plotting import animate, plot

__all__ = [
    "Analysis",
    "EditError",
    "ExportError",
    "FieldUnavailable",
    "Fix",
    "LayerResult",
    "LoadError",
    "Network",
    "Problem",
    "analyse",
    "animate",
    "compare",
    "diff",
    "example",
    "explore",
    "export",
    "fitting_sizes",
    "from_model",
    "load",
    "mirror",
    "plot",
    "save",
    "show",
    "size_report",
    "solve",
    "tiling",
]

# These are imported on first use, from the module that holds each.
_LATER = {
    "ExportError": "formats.export",
    "animate": "notebook.plotting",
    "compare": "advice.runtimes",
    "diff": "advice.diff.report",
    "export": "formats.export",
    "fitting_sizes": "advice.search.sweep",
    "mirror": "advice.search.mirror",
    "plot": "notebook.plotting",
    "size_report": "advice.search.fitting",
    "solve": "advice.search.solve",
    "tiling": "advice.search.tiles",
}


def __getattr__(name: str) -> Any:
    if name not in _LATER:
        raise AttributeError(f"module 'guiapp' has no attribute '{name}'")
    return getattr(import_module(f"guiapp.{_LATER[name]}"), name)
