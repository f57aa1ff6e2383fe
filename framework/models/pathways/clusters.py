"""k-means for the genes that no set names, with k from the gap statistic (Tibshirani, Walther and Hastie 2001)."""

import numpy as np
from sklearn import config_context

from coxbench.cox.algebra import Floats, Indices

MOST_CLUSTERS, REFERENCES = 20, 5


def cluster_genes(genes: Floats, seed: int) -> Indices:
    """Each gene's cluster. k is the smallest with Gap(k) ≥ Gap(k + 1) − s(k + 1)."""
    from sklearn.cluster import KMeans  # late, since it takes a quarter of a second

    random, genes = np.random.default_rng(seed), genes.astype(np.float32)
    # Permuting each patient's values across the genes keeps the marginals and removes the clusters.
    data_sets = [genes] + [random.permuted(genes, axis=0) for _ in range(REFERENCES)]
    labels, gap = np.zeros(len(genes), int), 0.0  # permuting leaves the spread around one centre unchanged
    distinct = len(np.unique(genes, axis=0))
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for count in range(2, min(MOST_CLUSTERS, distinct // 2) + 1):
            fits = [KMeans(count, n_init=1, random_state=seed).fit(data) for data in data_sets]
            spread, *expected = np.log([fit.inertia_ for fit in fits])
            next_gap = np.mean(expected) - spread
            if gap >= next_gap - np.std(expected) * np.sqrt(1 + 1 / REFERENCES):
                break
            labels, gap = fits[0].labels_, next_gap
    return labels
