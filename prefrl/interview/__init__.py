"""A person as the oracle: questions, a journal of answers, replay, undo, and ask and tell."""

from prefrl.interview.export import answer_rows
from prefrl.interview.interview import Interview
from prefrl.interview.questions import Question, Side
from prefrl.interview.sitting import Person, conduct, resume
from prefrl.vocabulary.routes import Route

__all__ = ["Interview", "Person", "Question", "Route", "Side", "answer_rows", "conduct", "resume"]
