import json

import pytest

from tests.released.pins import COMPARING, INFERRING, NUMERIC, PROBLEMS, RECORD, pin


@pytest.mark.parametrize("learner", NUMERIC + COMPARING)
def test_a_seed_gives_the_run_that_it_always_gave(learner):
    pinned = json.loads(RECORD.read_text())[learner]
    assert {problem: pin(learner, problem) for problem in PROBLEMS} == pinned


@pytest.mark.slow
@pytest.mark.parametrize("learner", INFERRING)
def test_a_run_through_blas_stops_where_it_did_with_about_the_same_regret(learner):
    for problem, pinned in json.loads(RECORD.read_text())[learner].items():
        (stop, *_, queries, regret, _), was = pin(learner, problem).split(), pinned.split()
        assert stop == was[0]
        assert int(queries) == pytest.approx(int(was[3]), rel=0.25)
        assert float(regret) == pytest.approx(float(was[4]), rel=0.25, abs=5)
