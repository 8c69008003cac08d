"""Small widgets that the tabs share."""

from __future__ import annotations

from collections.abc import Callable
from html import escape
from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QResizeEvent, QShowEvent
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ..engine import installer
from ..jobs import Runner
from ..plots import library
from ..results import matchers

_BANNER_COLOURS = {"done": "0, 158, 115", "warning": "230, 159, 0", "error": "213, 60, 30"}
_BANNER_LINES = 6


def label(text: str = "", *, bold: bool = False) -> QLabel:
    """Wrapping plain text: ids and street names are never read as markup."""
    widget = QLabel(text)
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setWordWrap(True)
    widget.setMinimumWidth(1)
    if bold:
        widget.setStyleSheet("font-weight: bold")
    return widget


def legend(widget: QLabel, names: list[str]) -> None:
    """Make a label the key to the matchers' colours."""
    colour_key(widget, {matchers.title(name): matchers.colour(name) for name in names})


def colour_key(widget: QLabel, colours: dict[str, str]) -> None:
    keys = (f'<span style="color: {c}">■</span> {escape(name)}' for name, c in colours.items())
    widget.setTextFormat(Qt.TextFormat.RichText)
    widget.setWordWrap(False)
    widget.setText(" &nbsp;".join(keys))


def button(text: str, action: Callable[[], Any], tip: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setToolTip(tip)
    widget.clicked.connect(lambda: action())
    return widget


def icon_button(icon: str, tip: str, action: Callable[[], Any] | None = None) -> QToolButton:
    widget = QToolButton()
    widget.setIcon(QgsApplication.getThemeIcon(icon))
    widget.setToolTip(tip)
    widget.setAccessibleName(tip)
    widget.setAutoRaise(True)
    if action is not None:
        widget.clicked.connect(lambda: action())
    return widget


def narrow(combo: QComboBox) -> QComboBox:
    """Keep a long item from widening the dock."""
    combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    combo.setMinimumContentsLength(4)
    combo.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return combo


def choice(options: dict[Any, str]) -> QComboBox:
    combo = narrow(QComboBox())
    for value, text in options.items():
        combo.addItem(text, value)
    return combo


def set_row_visible(layout: QGridLayout, widget: QWidget, visible: bool) -> None:
    """Show or hide a widget of a form, with its title."""
    title = layout.itemAtPosition(layout.getItemPosition(layout.indexOf(widget))[0], 0)
    for part in [widget] if title is None else [title.widget(), widget]:
        part.setVisible(visible)


def confirmed(parent: QWidget, question: str) -> bool:
    """Ask before something is lost for good."""
    buttons = QMessageBox.StandardButton
    answer = QMessageBox.warning(
        parent, "StreetMatch", question, buttons.Discard | buttons.Cancel, buttons.Cancel
    )
    return bool(answer == buttons.Discard)


def row(*parts: Any) -> QHBoxLayout:
    """Widgets and layouts side by side. None is stretch."""
    return _filled(QHBoxLayout(), parts)


def column(owner: QWidget, *parts: Any, margin: int = 6) -> QVBoxLayout:
    layout = _filled(QVBoxLayout(owner), parts)
    layout.setContentsMargins(margin, margin, margin, margin)
    return layout


def form(*rows: tuple[str, Any]) -> QGridLayout:
    """Titles beside widgets or layouts. QFormLayout would leave gaps around wrapped text."""
    layout = QGridLayout()
    layout.setVerticalSpacing(5)
    layout.setColumnStretch(1, 1)
    for line, (title, part) in enumerate(rows):
        if title:
            layout.addWidget(QLabel(title), line, 0)
        (layout.addLayout if isinstance(part, QLayout) else layout.addWidget)(part, line, 1)
    return layout


def scrolling(content: QWidget) -> QScrollArea:
    area = QScrollArea()
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.viewport().setAutoFillBackground(False)
    content.setAutoFillBackground(False)
    return area


def _filled(layout: Any, parts: tuple[Any, ...]) -> Any:
    layout.setSpacing(5)
    for part in parts:
        if part is None:
            layout.addStretch()
        elif isinstance(part, OneLine):
            layout.addWidget(part, int(isinstance(layout, QHBoxLayout)))
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout


class OneLine(QLabel):
    """Plain text that is cut short rather than moving the widgets around it."""

    def __init__(self) -> None:
        super().__init__()
        self.full_text = ""
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def say(self, text: str) -> None:
        self.full_text = text
        self.setText(self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, self.width()))
        self.setToolTip("" if self.text() == text else f"<p>{escape(text)}</p>")

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.say(self.full_text)


class Banner(QFrame):
    """A message that stays until it is closed, or the next job starts."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.level = ""
        self.label = label()
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._area = scrolling(self.label)
        close = icon_button("mIconClose.svg", "Close this message", self.hide)
        layout = row(self._area)
        layout.addWidget(close, 0, Qt.AlignmentFlag.AlignTop)
        column(self, layout, margin=5)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.hide()

    def say(self, level: str, text: str) -> None:
        self.level, rgb = level, _BANNER_COLOURS[level]
        self.setStyleSheet(
            f"#banner {{ background: rgba({rgb}, 40); border-left: 3px solid rgb({rgb}) }}"
            "QScrollArea, QScrollArea > QWidget, QLabel, QToolButton"
            "{ background: transparent; border: none }"
        )
        self.label.setText(text)
        self.show()
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        self.layout().activate()
        needed = self.label.heightForWidth(self._area.width())
        self._area.setFixedHeight(
            min(max(needed, 0), _BANNER_LINES * self.fontMetrics().lineSpacing())
        )


class PlotHolder(QWidget):
    """Makes its plot when first shown, or offers to install pyqtgraph if that is missing."""

    ready = pyqtSignal()

    def __init__(self, runner: Runner, make: Callable[[], QWidget]) -> None:
        super().__init__()
        self.plot: Any = None
        self._make = make
        self.offer = QWidget()
        self.install = button("Install pyqtgraph", lambda: runner.start(installer.install_plots()))
        text = label("The plots need pyqtgraph, a 2 MB download.")
        text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        column(self.offer, None, text, row(None, self.install, None), None)
        column(self, self.offer, margin=0)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.setMinimumHeight(110)
        runner.busy_changed.connect(self._load)

    def showEvent(self, event: QShowEvent) -> None:
        self._load()

    def _load(self) -> None:
        if self.plot is None and self.isVisible() and library.load():
            self.plot = self._make()
            self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            self.offer.hide()
            self.layout().addWidget(self.plot)
            self.ready.emit()
