"""Linear programs on polyhedra, at scales where HiGHS alone goes wrong."""

import numpy as np
import pytest
from scipy.optimize import linprog

import bregman as bg
from bregman.domains.rational_simplex import EmptyPolyhedron, exact_minimum


def test_the_exact_method_agrees_with_highs_on_small_whole_numbers(rng):
    outcomes = set()
    for _ in range(60):
        A, b, g = (
            rng.integers(-2, 3, (6, 3)) * 1.0,
            rng.integers(-1, 3, 6) * 1.0,
            rng.integers(-2, 3, 3) * 1.0,
        )
        expected = linprog(g, A, b, bounds=(None, None))
        try:
            found = exact_minimum(g, A, b)
        except EmptyPolyhedron:
            found = None
        outcomes.add(expected.status)
        assert (found is not None) == expected.success
        if found:
            point, multipliers = found
            assert [g @ point, -multipliers @ b] == pytest.approx([expected.fun] * 2, abs=1e-12)
            assert (A @ point <= b + 1e-12).all()
            assert multipliers @ A == pytest.approx(-g, abs=1e-12)
    assert outcomes == {0, 2, 3}


@pytest.mark.parametrize("d", [3, 30])
def test_the_units_of_rows_and_columns_change_nothing(d, rng):
    A = np.vstack([rng.normal(size=(d, d)), np.ones(d), -np.eye(d)])
    b, g = rng.uniform(0.5, 1, len(A)), rng.normal(size=d)
    rows, units = 10 ** rng.uniform(-12, 12, len(A)), 10 ** rng.uniform(-12, 12, d)
    plain, scaled = bg.Halfspaces(A, b), bg.Halfspaces(rows[:, None] * A / units, rows * b)
    assert scaled.linear_minimum(g / units)[0] == pytest.approx(linprog(g, A, b, bounds=(None, None)).fun)
    if d == 3:
        assert np.array(scaled.extent()) / units == pytest.approx(np.array(plain.extent()))
        assert np.array(scaled.enclosure) / units == pytest.approx(np.array(plain.enclosure))
        assert (plain.enclosure[1] >= plain.extent()[1]).all()


def test_a_small_entry_that_no_scaling_removes():
    A = np.array([[1, -1e-11], [-1e-11, 1], [-1, -1], [-1, 0]])
    value, point = bg.Halfspaces(A, [0, 1e11, 1, 0]).linear_minimum(np.array([-1.0, 0]))
    assert (value, point[1]) == pytest.approx((-1, 1e11))


def test_a_gentle_slope_without_end_has_no_minimum():
    assert bg.Affine([1, 1], 1).linear_minimum(np.array([1, 1 + 1e-11]))[0] == -np.inf
    assert bg.Affine([1, 1], 1).linear_minimum(np.array([0.3, 0.1 + 0.2]))[0] == pytest.approx(0.3)


def test_equations_that_differ_only_in_small_columns_are_both_kept():
    domain = bg.Affine([[1e15, 1, 0], [1e15, 0, 1]], [3, 4])
    assert domain.linear_minimum(np.array([0.0, -1, 1]))[0] == pytest.approx(1)


def test_many_coordinates_are_enclosed_by_one_program(rng):
    sizes = rng.uniform(1, 2, 120)
    lower, upper = bg.Affine(sizes, 1).within(bg.Entropy()).extent()
    assert not lower.any()
    assert upper == pytest.approx(np.full(120, 1 / sizes.min()), rel=1e-12)
    assert (bg.Affine(sizes, 1).within(bg.Entropy()).enclosure[1] >= 1 / sizes).all()
