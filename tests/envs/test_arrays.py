import contextlib
import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse

from prefrl import MDP, InputError
from prefrl_envs import File

# pymdptoolbox's forest example, in its order (action, state, next state).
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
R = np.array([[0, 0], [0, 1], [4, 2]])
FOREST = MDP.from_arrays(P, R)


def npz(**named):
    buffer = io.BytesIO()
    np.savez(buffer, **named)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def load(write):
    return lambda content, **options: File(write(content, "problem.npz"), **options).build()


def test_the_forest_has_the_value_in_pymdptoolboxs_documentation(optimum):
    assert optimum(FOREST, discount=0.9) == pytest.approx(26.244)


def objects(matrices):
    held = np.empty(len(matrices), dtype=object)
    for at, matrix in enumerate(matrices):
        held[at] = matrix
    return held


PER_TRANSITION = np.repeat(R.T[:, :, None], 3, axis=2)


@pytest.mark.parametrize(
    ("transitions", "rewards"),
    [
        (P.transpose(1, 0, 2), R),
        (P.tolist(), R.tolist()),
        (P, PER_TRANSITION),
        (P.transpose(1, 0, 2), PER_TRANSITION.transpose(1, 0, 2)),
        ([sparse.csr_matrix(p) for p in P], sparse.csr_array(R)),
        (objects([sparse.lil_array(p) for p in P]), [sparse.csc_array(r) for r in PER_TRANSITION]),
        (sparse.coo_array(P), R),
    ],
)
def test_every_form_gives_the_same_table(transitions, rewards):
    assert MDP.from_arrays(transitions, rewards).digest == FOREST.digest


def test_the_order_is_never_guessed_when_states_and_actions_are_as_many():
    square = np.random.default_rng(0).dirichlet(np.ones(3), size=(3, 3))
    with pytest.raises(InputError, match="cannot be told apart"):
        MDP.from_arrays(square)
    usual = MDP.from_arrays(square, order="sas")
    assert usual.probabilities[usual.row(0, 2)] == pytest.approx(square[0, 2])
    assert MDP.from_arrays(square.transpose(1, 0, 2), order="ass").digest == usual.digest


def test_sparse_input_stays_sparse():
    """pymdptoolbox 10. One dense matrix would take 20 GB."""
    states = 50_000
    stay = sparse.eye_array(states, format="csr")
    tracemalloc.start()
    mdp = MDP.from_arrays([stay, stay], [stay, 2 * stay])
    with pytest.raises(InputError, match="rewards has shape"):
        MDP.from_arrays([stay, stay], stay)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert mdp.mean_rewards[0, -1].tolist() == [1, 2]
    assert peak < 50e6


def test_a_row_of_zeros_is_an_action_that_is_not_allowed():
    barred = P * np.array([[1, 1, 1], [0, 1, 1]])[:, :, None]
    assert MDP.from_arrays(barred, np.arange(3)).allowed[0].tolist() == [True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"transitions": P * 0.9}, r"state '0', action '0'.* sum to 0\.9"),
        ({"transitions": P[0]}, "three-dimensional"),
        ({"transitions": [P[0], P[1][:2]]}, "differ in shape"),
        ({"transitions": P + 0j}, "complex"),
        ({"transitions": P * np.nan}, "nan is not in"),
        ({"transitions": P[:, :, :1]}, "neither order"),
        ({"order": "sas"}, "does not fit the order 'sas'"),
        ({"order": "xyz"}, "cannot be 'xyz'"),
        ({"rewards": R.T}, r"shape \(2, 3\)"),
        ({"rewards": [[1], [1, 2]]}, "differ in length"),
        ({"rewards": R + np.inf}, "reward inf"),
        ({"start": 3}, "not among 0 to 2"),
        ({"start": "young"}, "start must be"),
        ({"start": [0.5, 0.4, 0]}, r"not 0\.9"),
    ],
)
def test_bad_arrays_name_their_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        MDP.from_arrays(**{"transitions": P, "rewards": R} | arguments)


def test_an_archive_holds_arrays_or_columns(load):
    assert load(npz(P=P, R=R)).digest == FOREST.digest
    action, state, arrival = np.nonzero(P)
    columns = {"state": state, "action": action, "next_state": arrival}
    assert load(npz(**columns, probability=P[P > 0], reward=R[state, action])).digest == (
        FOREST.digest
    )


def test_an_archive_may_state_its_order_start_horizon_and_names(load):
    square = np.eye(2)[[[0, 1], [0, 1]]]
    with pytest.raises(InputError, match="Give the order"):
        load(npz(P=square))
    content = npz(transitions=square, order="ass", start=1, horizon=4, state_names=["a", "b"])
    mdp = load(content)
    assert (mdp.next_states.tolist(), mdp.start.tolist(), mdp.horizon) == ([0, 0, 1, 1], [0, 1], 4)
    mdp = load(content, order="sas", start="a")
    assert (mdp.next_states.tolist(), mdp.start.tolist()) == ([0, 1, 0, 1], [1, 0])


def test_an_archive_is_never_unpickled(load, tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    with pytest.raises(InputError, match="pickle"):
        load(npz(P=objects([Touch()])))
    assert not (tmp_path / "ran").exists()


def test_an_archive_of_something_else_says_what_is_expected(load):
    with pytest.raises(InputError, match=r"\['arr_0'\]. Expected 'transitions'"):
        load(npz(arr_0=P))
    with pytest.raises(InputError, match=r"not a \.npz"):
        load(b"state,action")


ARCHIVE = npz(P=P, R=R)
ANY_ARRAY = arrays.arrays(
    st.sampled_from(["f8", "i8", "u1", "?", "U2", "S2", "c16", "M8[s]"]).map(np.dtype),
    arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3),
)
KEYS = ["P", "R", "start", "order", "horizon", "state_names", "action_names"]
COLUMNS = {"state": [0], "action": [0], "next_state": [0], "probability": [1.0], "R": [1.0]}


@pytest.mark.filterwarnings("error")
@given(
    st.builds(
        lambda at, noise: ARCHIVE[:at] + noise + ARCHIVE[at + len(noise) :],
        st.integers(0, len(ARCHIVE)),
        st.binary(min_size=1, max_size=4),
    )
    | st.builds(lambda k, a: npz(**{"P": P, "R": R} | {k: a}), st.sampled_from(KEYS), ANY_ARRAY)
    | st.builds(lambda k, a: npz(**COLUMNS | {k: a}), st.sampled_from(list(COLUMNS)), ANY_ARRAY)
)
def test_any_archive_gives_a_valid_problem_or_an_input_error(load, content):
    with contextlib.suppress(InputError):
        mdp = load(content)
        assert mdp.expect(1.0)[mdp.widths > 0] == pytest.approx(1)
