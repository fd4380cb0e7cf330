"""A long random walk over the window, with its memory: `python -m tests.benchmarks.endurance [STEPS] [SEED]`."""

import faulthandler
import gc
import os
import resource
import sys
import tempfile

from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import guiapp
from guiapp.ui import launch
from tests.ui.random_walk import RandomWalk


def main(steps=10_000, seed=0):
    faulthandler.enable()
    faults = []
    sys.excepthook = lambda kind, error, traceback: faults.append(error)
    launch.application()
    window = launch.open_window(guiapp.example("first-steps"))
    window.resize(1280, 720)
    window.activateWindow()
    QTest.qWait(100)
    walk = RandomWalk(window, seed)
    print("| Steps | Peak MiB | Python objects | Widgets |\n| ---: | ---: | ---: | ---: |")
    for step in range(1, steps + 1):
        walk.step()
        walk.check_display()
        if faults:
            raise faults[0]
        if step % (steps // 10) == 0:
            gc.collect()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"| {step} | {peak:.0f} | {len(gc.get_objects())} | {len(QApplication.allWidgets())} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(QT_QPA_PLATFORM="offscreen", XDG_CONFIG_HOME=home, XDG_DATA_HOME=home)
        try:
            main(*map(int, sys.argv[1:]))
        finally:
            sys.excepthook = sys.__excepthook__
