"""How each method's time and memory grow with ten times the patients or genes, and pathways at full size.

    python benchmarks/scaling.py

Memory is the peak of a fit's NumPy and numba allocations. The limit is three times the expression
matrix, plus one patients × patients (or genes × genes) Gram matrix for the training set and each fold.
"""

import tracemalloc
from typing import Any

import numpy as np
from problems import Problem, simulated, timed

METHODS = ["univariate", "pcr", "spcr", "pls", "spls", "ridge", "lasso", "spca", "elastic_net", "bayes_ridge"]


def measure(problem: Problem, method: str, **params: Any) -> tuple[float, float]:
    """Seconds, and peak memory as a share of the limit."""
    seconds, _ = timed(lambda: problem.fit(method, **params))
    tracemalloc.start()
    problem.fit(method, **params)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / (8 * (3 * problem.X.size + 11 * min(problem.X.shape) ** 2))


def full_size_sets(random: np.random.Generator) -> dict[str, list[str]]:
    """4,500 sets over 10,000 genes, with sizes as skewed as those of GO: median 11, up to 800."""
    sizes = np.minimum(5 + np.exp(random.normal(1.8, 1.4, 4_500)).astype(int), 800)
    return {f"set{k}": [f"g{gene}" for gene in random.choice(10_000, size, False)] for k, size in enumerate(sizes)}


def main() -> None:
    problems = [simulated(200, 5_000), simulated(2_000, 5_000), simulated(200, 50_000)]
    print("| method | 200 × 5,000 | 10× patients | 10× genes | most memory, of the limit |\n|---|---|---|---|---|")
    for method in METHODS:
        simulated(100, 200).fit(method)  # loads the compiled kernels
        (usual, taller, wider), memory = zip(*(measure(problem, method) for problem in problems), strict=True)
        print(
            f"| `{method}` | {usual:.2g} s | {taller / usual:.0f}× | {wider / usual:.0f}× | {max(memory):.0%} |",
            flush=True,
        )
    problem, sets = simulated(200, 13_000), full_size_sets(np.random.default_rng(0))
    print("\n| 200 patients, 13,000 genes, 4,500 sets, 3,000 unassigned | time | memory, of the limit |\n|---|---|---|")
    for method in ("pathway_spca", "pathway_lasso"):
        for nested in (False, True):
            seconds, share = measure(problem, method, gene_sets=sets, nested=nested)
            print(f"| `{method}`, nested={str(nested).lower()} | {seconds:.2g} s | {share:.0%} |", flush=True)


if __name__ == "__main__":
    main()
