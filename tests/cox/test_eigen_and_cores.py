import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import coxbench
from coxbench.cox import cores
from coxbench.cox.solvers.eigen import leading_eigenvectors


@pytest.mark.parametrize(("size", "rank", "count"), [(203, 600, 10), (203, 600, 1), (150, 7, 10), (30, 60, 10)])
@pytest.mark.parametrize("is_part", [False, True])
def test_leading_eigenvectors_are_lapacks(size, rank, count, is_part):
    random = np.random.default_rng(0)
    values = random.normal(1, 1, (size, rank))
    rows = np.sort(random.permutation(size)[: size - 9]) if is_part else None
    own = values[rows] - values[rows].mean(axis=0) if is_part else values
    expected, sizes, _ = np.linalg.svd(own, full_matrices=False)
    squares, vectors = leading_eigenvectors(values @ values.T, count, rows)
    np.testing.assert_allclose(squares, sizes[:count] ** 2, rtol=1e-10)
    vectors, expected = vectors[:, rows] if is_part else vectors, expected.T[: len(squares)]
    np.testing.assert_allclose(vectors * np.sign(np.vecdot(vectors, expected))[:, None], expected, atol=1e-8)


def test_a_repeated_eigenvalue_is_found_as_often_as_it_repeats():
    assert leading_eigenvectors(np.diag([5.0] * 3 + [1.0] * 97), 4)[0] == pytest.approx([5, 5, 5, 1])


@pytest.mark.parametrize("method", ["spcr", "spls", "lasso", "spca", "bayes_ridge", "pathway_lasso"])
def test_the_number_of_cores_changes_no_fit(method, simulate, monkeypatch):
    cohort = simulate(150, 300)
    sets = {"gene_sets": {f"set{k}": list(cohort.genes[k::10]) for k in range(10)}} if "pathway" in method else {}
    model = coxbench.make_method(method, schema=cohort.schema, **sets)
    alone = model.fit(cohort.X, cohort.y).predict(cohort.X)
    for name, value in (("_LONG", 0), ("_LONG_FOR_BLAS", 1e6), ("_usable", lambda: 2)):
        monkeypatch.setattr(cores, name, value)
    with threadpool_limits(2):
        np.testing.assert_allclose(model.fit(cohort.X, cohort.y).predict(cohort.X), alone, atol=1e-9)


@pytest.mark.parametrize("allowed", [1, 2])
def test_a_fit_has_the_cores_that_blas_had(allowed, monkeypatch):
    monkeypatch.setattr(cores, "_usable", lambda: 8)
    with threadpool_limits(allowed), cores.one_core():
        threads = cores.each(lambda _: threading.current_thread(), range(20), np.inf)
    assert (threading.current_thread() in threads) == (allowed == 1) and len(set(threads)) <= allowed
