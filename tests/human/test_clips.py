"""Films and plots of a continuous problem, without a browser."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

import prefrl
from prefrl import Labels, Route, Side
from prefrl.cli.options import write_plainly
from prefrl_human import clips


def ramp(steps, *slopes, film=None):
    states = np.outer(np.arange(steps + 1.0), slopes).tolist()
    return Side((Route(0, states, [0] * steps, False),), Labels(), film=film)


def grey(frame):
    return Image.open(io.BytesIO(base64.b64decode(frame.partition(",")[2]))).getpixel((0, 0))[0]


def camera(clock, cost, broken_at=None):
    def film(trajectory, stride):
        for step in [*range(0, len(trajectory), stride), len(trajectory)][:broken_at]:
            clock.append(cost)
            yield np.full((8, 8, 3), step, np.uint8)

    return film


@pytest.mark.parametrize(("cost", "stride"), [(0.001, 1), (0.019, 4), (1.0, 8)])
def test_a_slow_renderer_gets_fewer_frames_but_always_the_last(cost, stride, monkeypatch):
    clock = []
    monkeypatch.setattr("prefrl_human.clips.time.perf_counter", lambda: sum(clock))
    side = ramp(101, 1, film=camera(clock, cost))
    (first,), (second,) = clips.films([side, side], seconds=1.0)
    assert first.stride == second.stride == stride
    assert [grey(frame) for frame in first.frames] == [*range(0, 101, stride), 101]


def test_a_film_that_breaks_off_is_not_shown_on_either_side():
    whole, cut = (ramp(10, 1, film=camera([], 0, end)) for end in (None, 10))
    assert clips.films([whole, cut], seconds=9.0) == [[], []]
    assert clips.films([ramp(10, 1)], seconds=9.0) == [[]]


def test_plots_have_the_action_and_every_number_in_one_order_and_on_shared_scales():
    first, second = clips.curves([ramp(2, 0, *[1] * 7, 1), ramp(4, 0, *[0.5] * 7, -1)])
    assert [curve.name for curve in first] == ["action", *(f"observation {n}" for n in range(9))]
    assert first[-1][:3] == second[-1][:3] == ("observation 8", -4, 2)
    assert first[-1].points(first[-1].lines[0], 4) == "0.0,33.3 25.0,16.7 50.0,0.0"
    assert [curve.summary for curve in second[:2]] == [
        "most often action 0, in 4 of 4 steps",
        "stays at 0",
    ]


def test_a_plot_s_figures_have_the_decimals_of_its_scale():
    ((_, tiny, large),) = clips.curves([ramp(2, 0.00012, 6170)])
    assert tiny.summary == "0 → 0.00024, mean 0.00012"
    assert large.summary == "0 → 12,340, mean 6,170"


def test_the_terminal_sketches_clips(slider, pushes, typing, capsys):
    pushes.gate.release(9)
    typing("1")
    prefrl.compose(pushes, "terminal", slider, queries=1)
    err = capsys.readouterr().err
    for part in "5 steps, then the episode ends", "stays at -1", "▅▆▆▇▇█ 0 → 5, mean 2.5":
        assert part in err
    assert "▅▅▄▄▃▃▂▂▁ 0 → -8" in err


def test_a_terminal_without_the_sketch_s_signs_gets_plain_ones(slider, pushes, typing, monkeypatch):
    pushes.gate.release(9)
    typing("1")
    monkeypatch.setattr("sys.stderr", screen := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    write_plainly()
    prefrl.compose(pushes, "terminal", slider, queries=1)
    screen.seek(0)
    assert "=++**# 0 > 5" in screen.read()
