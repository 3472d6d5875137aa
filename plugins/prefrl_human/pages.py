"""Fills the page's templates. They escape every value, so names stay text."""

import base64
import itertools
import shlex
import tempfile
from pathlib import Path

import jinja2

from prefrl import Policy, RewardModel, Session, Side, Stop
from prefrl_human import clips, dialogue, pictures
from prefrl_human.dialogue import Dialogue

MOST_ROUTES = 200
MOST_ROWS = 1000  # of the policy, which take a tenth of a second to draw with each question
# Seconds for filming. A question is due within two, of which the learner needs its share.
FILMING, FILMING_AT_LAST = 1.2, 4.0
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("prefrl_human"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["base64"] = lambda content: base64.b64encode(content).decode()
TEMPLATES.globals.update(
    clips=clips, pictures=pictures, words=dialogue, MOST_ROUTES=MOST_ROUTES, MOST_ROWS=MOST_ROWS
)


def fill(template: str, **values: object) -> str:
    """A template's HTML."""
    return TEMPLATES.get_template(template).render(values)


def screen(talk: Dialogue) -> str:
    """The open question, or else the offer of the blind test, or else the last screen."""
    if (question := talk.question) is None:
        if talk.offers_duel and not talk.revealed:
            return fill("offer.html", verdict=talk.study.verdict(), result=talk.study.result())
        return _brief(talk) if talk.blind and talk.session is talk.study else _closing(talk)
    result, sides, blind = talk.session.result(), (question.first, question.second), talk.blind
    listed = not (blind or question.first.continuous)
    return fill(
        "question.html",
        question=question,
        reel=clips.reel(sides, FILMING) if question.first.continuous else None,
        result=result,
        decisions=list(itertools.islice(result.decisions(), MOST_ROWS + 1)) if listed else None,
        names=Side((), result.policy.labels),
        blind=blind,
        briefed=talk.briefed,
        file=talk.session.path.name,
    )


def farewell(talk: Dialogue, interrupted: bool) -> str | None:
    """The page after the person has stopped, or None if the one that they see will do.

    It explains a policy only where that takes no time, and gives away no side of a blind test.
    """
    if interrupted or (talk.question and (talk.blind or talk.question.first.continuous)):
        return _brief(talk)
    if talk.question:
        return _closing(talk)
    return _brief(talk) if talk.offers_duel and not talk.revealed else None


def _brief(talk: Dialogue) -> str:
    session = talk.session
    return fill(
        "brief.html",
        result=session.result(),
        file=str(session.path),
        command=_resume(talk.study),
        verdict=session.verdict() if talk.blind else None,
        downloads=[("the answers", "answers.csv", _for_excel(session.export("answers")))],
    )


def _closing(talk: Dialogue) -> str:
    """The page carries its downloads, so that they work after the command has ended."""
    study, result = talk.study, talk.study.result()
    more = f" --queries {result.queries + 20}" if result.stop == Stop.QUERIES else ""
    explanation, shown, model = study.explanation(), study.demonstration(), result.reward_model
    downloads = [("the explanation", "explanation.html", explanation.encode())]
    if shown is None:
        downloads.append(("the policy", "policy.csv", _for_excel(study.export("decisions"))))
    else:
        downloads.append(("the policy", "policy.npz", _saved(result.policy)))
        downloads += [("the reward model", "reward.npz", _saved(model))] if model else []
    return fill(
        "closing.html",
        result=result,
        file=str(study.path),
        command=_resume(study) + more if more or result.stop == Stop.PAUSED else None,
        verdict=study.verdict(),
        explanation=explanation.article,
        shown=shown,
        reel=shown and clips.reel([shown], FILMING_AT_LAST),
        latest=result if talk.session is study else talk.session.result(),
        offers_duel=talk.offers_duel,
        downloads=[*downloads, ("the answers", "answers.csv", _for_excel(study.export("answers")))],
    )


def failure(study: Session, reason: str) -> str:
    """The page of a session that an error or Ctrl-C has ended."""
    return fill("failure.html", reason=reason, command=_resume(study))


def _for_excel(table: str) -> bytes:
    return table.encode("utf-8-sig") if table else b""


def _saved(learned: Policy | RewardModel) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        learned.save(path := Path(folder, "saved.npz"))
        return path.read_bytes()


def _resume(study: Session) -> str:
    return f"prefrl resume {shlex.quote(str(study.path))}"
