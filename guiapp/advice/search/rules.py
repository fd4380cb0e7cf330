"""Putting a set of sizes into words, such as "188, 204, 220 and so on, every 16"."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from guiapp.core.notation import listed

# A pattern counts as a rule once it has been seen this many times, up to the last size that was checked.
_REPEATS = 3


class SizePattern(NamedTuple):
    words: str
    periodic: bool
    """If not, `words` lists the sizes."""
    start: int | None = None
    """Where the pattern begins, if it does not hold from the lowest checked size."""
    exceptions: Sequence[int] = ()
    """Smaller sizes that fit too."""

    def __str__(self) -> str:
        if self.exceptions:
            return f"{self.words}; also {_runs(self.exceptions)}"
        return self.words if self.periodic else f"only {self.words}"


def rule_of(sizes: Sequence[int], checked: range) -> SizePattern:
    """A rule that is true of every checked size. `sizes` are those among them that fit, in order."""
    if not sizes:
        return SizePattern("none", periodic=True)
    fits, count = set(sizes), len(checked)
    bits = int("".join(["1" if size in fits else "0" for size in reversed(checked)]), 2)
    for period in range(1, count // _REPEATS + 1):
        start = ((bits ^ bits >> period) & ((1 << count - period) - 1)).bit_length()
        if count - start >= max(_REPEATS * period, count // 4) and bits >> start:
            regular = [size for size in sizes if size >= checked.start + start]
            residues, odd = {size % period for size in regular}, list(sizes[: len(sizes) - len(regular)])
            # Below an odd size that fits, the pattern may go on.
            for size in range(regular[0] - 1, checked.start - 1, -1):
                if size % period in residues:
                    if size not in odd:
                        break
                    odd.remove(size)
                    regular.insert(0, size)
            lowest = checked.start + min((residue - checked.start) % period for residue in residues)
            first = None if regular[0] == lowest else regular[0]
            return SizePattern(_periodic(regular, period, first), True, first, odd)
    return SizePattern(_runs(sizes), periodic=False)


def _periodic(sizes: list[int], period: int, first: int | None) -> str:
    residues = {size % period for size in sizes}
    start = f", from {first:,}" if first else ""
    if period == 1:
        return f"any size{start[1:]}"
    if residues == {0}:
        return f"multiples of {period}{start}"
    if len(residues) == 1:
        if period == 2:
            return f"odd sizes{start}"
        return f"{', '.join(f'{size:,}' for size in sizes[:3])} and so on, every {period}"
    runs = _run_words([size for size in sizes if size < sizes[0] + 4 * period])
    # Two rounds show the pattern, and a third where the first begins part of the way through a run.
    each = sum((residue - 1) % period not in residues for residue in residues)
    shown = runs[: 2 * each + ((sizes[0] - 1) % period in residues)]
    return f"{', '.join(shown)} and so on, every {period}"


def _runs(sizes: Sequence[int]) -> str:
    return listed([word for run in _run_words(sizes) for word in run.split(", ")], most=8)


def _run_words(sizes: Sequence[int]) -> list[str]:
    words: list[str] = []
    for _, pairs in groupby(enumerate(sizes), key=lambda pair: pair[1] - pair[0]):
        run = [f"{size:,}" for _, size in pairs]
        words.append(f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(run))
    return words
