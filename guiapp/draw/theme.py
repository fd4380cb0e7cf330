"""The colours of the window and its figures. Blue against orange stays distinct for colour-blind readers."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Theme:
    name: str
    window: str
    paper: str
    border: str
    text: str
    muted: str
    faint: str
    cell: str
    unread: str
    few: str
    many: str
    accent: str
    on_accent: str
    selection: str
    unit: str
    unit_soft: str
    changed: str
    error: str
    error_soft: str
    warning: str
    teal: str
    violet: str

    def family(self, family: str) -> str:
        """The colour of a family of layers."""
        colours = {"convolution": self.accent, "pooling": self.teal, "upsampling": self.violet, "merge": self.unit}
        return colours.get(family, self.muted if family in ("input", "dense") else self.faint)

    def severity(self, severity: str) -> str:
        return {"error": self.error, "warning": self.warning}.get(severity, self.muted)


LIGHT = Theme(
    name="light", window="#f3f4f7", paper="#ffffff", border="#d9dce3", text="#1b2130", muted="#626a7a",
    faint="#a9b0bd", cell="#eceef2", unread="#d3d7df", few="#cfe0fc", many="#1d4fd0", accent="#2360e6",
    on_accent="#ffffff", selection="#e2ebfd", unit="#e07c00", unit_soft="#fbd9a8", changed="#ffe9a3",
    error="#c62828", error_soft="#fbdcdc", warning="#9a6200", teal="#0d8f86", violet="#7c3aed",
)  # fmt: skip
DARK = Theme(
    name="dark", window="#14171d", paper="#1d212a", border="#353b48", text="#e7eaf0", muted="#9aa3b4",
    faint="#626b7d", cell="#2b303c", unread="#414858", few="#2c4474", many="#8dbaff", accent="#6ba1ff",
    on_accent="#0e1524", selection="#263553", unit="#ffa630", unit_soft="#7a5520", changed="#5c4c14",
    error="#ff7b72", error_soft="#532a2c", warning="#e8b544", teal="#2fc7b8", violet="#b191ff",
)  # fmt: skip
THEMES = {theme.name: theme for theme in (LIGHT, DARK)}


@cache
def rgba(colour: str) -> NDArray[np.uint8]:
    """The four bytes of `#rrggbb` or `#rrggbbaa`."""
    return np.frombuffer(bytes.fromhex(colour[1:].ljust(8, "f")), np.uint8)


@cache
def mixed(base: str, colour: str, share: float) -> str:
    """An opaque blend, so that a box hides what lies behind it and prints as it shows."""
    blend = rgba(base)[:3] * (1 - share) + rgba(colour)[:3] * share
    return f"#{blend.round().astype(np.uint8).tobytes().hex()}"


@cache
def ramp(low: str, high: str, steps: int = 64) -> NDArray[np.uint8]:
    return np.linspace(rgba(low), rgba(high), steps).round().astype(np.uint8)


def translucent(colour: str, opacity: float) -> str:
    return f"{colour[:7]}{round(255 * opacity):02x}"
