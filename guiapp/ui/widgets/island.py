"""Labels whose text changes with every edit, kept from laying out all that is around them."""

from PySide6.QtCore import QEvent
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLayout, QSizePolicy, QWidget


class Island(QWidget):
    """Takes any width, and tells the layout around it only when its content needs another height."""

    def __init__(self, layout: QLayout) -> None:
        super().__init__()
        self._content, self._layout = QWidget(self), layout
        self._content.setLayout(layout)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self._fit()
        return super().event(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        layout, width = self._layout, self.width()
        height = layout.totalHeightForWidth(width) if layout.hasHeightForWidth() else layout.totalSizeHint().height()
        self._content.resize(width, height)
        self.setFixedHeight(height)
