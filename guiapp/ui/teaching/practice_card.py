"""Practice in the window: results are hidden until the student has answered."""

import random

from PySide6.QtWidgets import QLineEdit

from guiapp.core.practice import TOPICS, following_seed, questions
from guiapp.core.practice.marking import FieldQuestion, Question
from guiapp.ui.app.main_window import MainWindow
from guiapp.ui.teaching.board import Board
from guiapp.ui.teaching.study_card import StudyCard
from guiapp.ui.widgets.controls import Chooser, describe, label, row, show_text


def seed_box() -> QLineEdit:
    box = QLineEdit(str(random.randrange(1000, 10_000)))
    box.setMaxLength(200)
    describe(box, "Seed", "Everyone who types the same word or number gets the same questions.")
    return box


def topic_chooser() -> Chooser:
    return Chooser([("All shapes", None), *((name, name) for name in TOPICS)], "Topic", "What the questions are about.")


class PracticeCard(StudyCard):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window, "Practice")
        self.title.setText("Practice")
        self._round: list[Question] = []
        self._marks: list[bool] = []
        self._number = 0
        self.round_name: tuple[str, str | None] = ("", None)
        """The seed and the topic."""
        self.seed, self.topic = seed_box(), topic_chooser()
        self.seed.editingFinished.connect(self._seed_typed)
        self.topic.chosen.connect(self._start_over)
        self.body.addLayout(options := row(label("Seed", "muted"), self.seed, self.topic))
        options.setStretch(1, 1)
        options.setStretch(2, 1)
        self.statement, self.working = label(wrap=True), label(wrap=True)
        self.score = label(role="heading", wrap=True)
        for widget in (self.statement, self.working, self.score):
            self.body.addWidget(widget)
        self.board = Board()
        self.board.hide()
        self.board.go.clicked.connect(self._go_on)
        window.add_banner(self.board)
        self.ended.connect(self._clear)

    @property
    def question(self) -> Question:
        return self._round[self._number]

    def refresh(self) -> None:
        """A question does not follow edits."""

    def start(self, previous: StudyCard | None) -> bool:
        self.round_name = self.seed.text(), self.topic.value()
        round_ = questions(*self.round_name)
        if not self.open_network(round_[0].posed, previous):
            return False
        self._round, self._marks, self._number = round_, [], 0
        self._ask()
        return True

    def _seed_typed(self) -> None:
        if self.is_running and self.seed.text() != self.round_name[0]:
            self._start_over()

    def _start_over(self) -> None:
        self.start(self)

    def _conceal(self, concealed: bool) -> None:
        """The question takes the place of the views."""
        self.document.conceal(concealed)
        self.owner.views.setHidden(concealed)
        self.owner.centre.setStretchFactor(self.board, int(concealed))

    def _clear(self) -> None:
        self.board.hide()
        self._conceal(False)

    def _ask(self) -> None:
        self._conceal(True)
        self.document.select([self.question.posed.layers[-1].name])
        self.progress.setText(f"{self._number + 1} of {len(self._round)}")
        for widget in (self.statement, self.working, self.score):
            widget.hide()
        self.board.pose(self.question)
        self.board.show()
        self.board.answer.setFocus()

    def _go_on(self) -> None:
        if len(self._marks) == self._number:
            self._check()
        elif self._number + 1 == len(self._round):
            self.seed.setText(following_seed(self.round_name[0]))
            self._start_over()
        elif self.open_network(self._round[self._number + 1].posed, self):
            self._number += 1
            self._ask()

    def _check(self) -> None:
        question = self.question
        try:
            right, text = question.mark(self.board.answer.text())
        except ValueError as error:
            self.board.refuse(str(error))
            return
        self._marks.append(right)
        is_last = len(self._marks) == len(self._round)
        self.board.judge(right, text, "New round" if is_last else "Next")
        show_text(self.statement, "\n".join(question.statement))
        show_text(self.working, "\n\n".join(question.working))
        show_text(self.score, f"You got {sum(self._marks)} of {len(self._marks)} right." * is_last)
        self.bring_into_sight(self.working, self.score)
        # The diagram must show the question that was asked, whatever has been tried in the form since.
        untouched = not self.document.is_modified
        self.document.apply(question.network, "Return to the question", [question.network.layers[-1].name])
        self._opened = question.network
        if untouched:
            self.document.history.setClean()
        self._conceal(False)
        if isinstance(question, FieldQuestion):
            self.owner.views.open("Receptive field")
