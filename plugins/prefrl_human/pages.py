"""Fills the page's templates. They escape every value, so names stay text."""

import base64
import shlex
import tempfile
from pathlib import Path

import jinja2

from prefrl import Policy, Question, RewardModel, Session, Stop
from prefrl_human import clips, decisions, pictures, words
from prefrl_human.summary import ROUTES, summarise
from prefrl_human.totals import totals

MOST_ROUTES = 200
# Seconds for filming. A question is due within two, of which the learner needs its share.
FILMING, FILMING_AT_LAST = 1.2, 4.0
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("prefrl_human"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(
    clips=clips, pictures=pictures, words=words, ROUTES=ROUTES, MOST_ROUTES=MOST_ROUTES
)


def question(interview: Session, asked: Question, briefed: bool) -> str:
    """The page of a question."""
    result, sides = interview.result(), (asked.first, asked.second)
    blind = words.is_duel(result)
    return _fill(
        "question.html",
        question=asked,
        sides=sides,
        totals=totals(asked),
        reel=clips.reel(sides, FILMING) if asked.first.continuous else None,
        summaries=None if asked.first.continuous else summarise(asked),
        result=result,
        listing=None if blind or result.policy.network else decisions.listing(result),
        blind=blind,
        briefed=briefed,
        file=interview.path.name,
    )


def closing(study: Session, duel: Session | None = None) -> str:
    """The last screen: what has been learned, and the verdict of any blind test of it."""
    result = study.result()
    more = f" --queries {result.queries + 20}" if result.stop == Stop.QUERIES else ""
    shared = {
        "result": result,
        "file": str(study.path),
        "command": _resume(study) + more if more or result.stop == Stop.PAUSED else None,
    }
    answers = "the answers", "answers.csv", _for_excel(study.export("answers"))
    if words.is_duel(result):
        return _fill("verdict.html", **shared, downloads=_carried(answers))

    explanation, shown, model = study.explanation(), study.demonstration(), result.reward_model
    downloads = [("the explanation", "explanation.html", explanation.encode())]
    if shown is None:
        downloads.append(("the policy", "policy.csv", _for_excel(decisions.as_csv(study))))
    else:
        downloads.append(("the policy", "policy.npz", _saved(result.policy)))
        downloads += [("the reward model", "reward.npz", _saved(model))] if model else []
    return _fill(
        "closing.html",
        **shared,
        explanation=explanation.article,
        shown=shown,
        reel=shown and clips.reel([shown], FILMING_AT_LAST),
        duel=duel and duel.result(),
        offers_duel=offers_duel(study),
        downloads=_carried(*downloads, answers),
    )


def offers_duel(study: Session) -> bool:
    """The study is over, and has a baseline to test its policy against."""
    return study.baseline is not None and study.result().stop != Stop.PAUSED


def preparing() -> str:
    """The page before the first question."""
    return _fill("preparing.html")


def failure(interview: Session, reason: str) -> str:
    """The page of a session that an error or Ctrl-C has ended."""
    return _fill("failure.html", reason=reason, command=_resume(interview))


def _fill(template: str, **values: object) -> str:
    return TEMPLATES.get_template(template).render(values)


def _carried(*files: tuple[str, str, bytes]) -> list[tuple[str, str, str]]:
    """The page carries its downloads, so that they work after the command has ended."""
    return [(what, name, base64.b64encode(content).decode()) for what, name, content in files]


def _for_excel(table: str) -> bytes:
    return table.encode("utf-8-sig") if table else b""


def _saved(learned: Policy | RewardModel) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        learned.save(path := Path(folder, "saved.npz"))
        return path.read_bytes()


def _resume(interview: Session) -> str:
    return f"prefrl resume {shlex.quote(str(interview.path))}"
