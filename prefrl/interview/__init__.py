"""A person as the oracle: questions, a journal of answers, replay, undo, and ask and tell."""

from prefrl.interview.export import answer_rows
from prefrl.interview.interview import Interview
from prefrl.interview.questions import Question, Route, Side
from prefrl.interview.sitting import Person, conduct, resume

__all__ = ["Interview", "Person", "Question", "Route", "Side", "answer_rows", "conduct", "resume"]
