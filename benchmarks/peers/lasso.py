"""One Python peer's lasso paths, in that peer's environment: lasso.py PEER FOLDER.

Only the eleven path fits are timed. Scaling, copying the folds and scoring them are not.
"""

import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np


def rescaled(penalties: Any, factors: Any) -> Any:
    """For the peers that rescale penalty factors to a mean of 1."""
    return penalties * factors.mean()


def glmstar(x: Any, times: Any, event: Any, penalties: Any, factors: Any, ties: str) -> Any:
    import pandas as pd
    from glmnet import CoxNet
    from glmnet.cox import CoxFamily

    model = CoxNet(
        family=CoxFamily(tie_breaking=ties),
        lambda_values=rescaled(penalties, factors),
        penalty_factor=factors,
        standardize=False,
    )
    return model.fit(x, pd.DataFrame({"event": times, "status": event})).coefs_


def adelie(x: Any, times: Any, event: Any, penalties: Any, factors: Any, ties: str) -> Any:
    import adelie as ad

    glm = ad.glm.cox(start=np.zeros(len(times)), stop=times, status=event.astype(float), tie_method=ties)
    state = ad.grpnet(x, glm, penalty=factors, lmda_path=penalties, intercept=False, progress_bar=False, n_threads=1)
    return state.betas


def scikit_survival(x: Any, times: Any, event: Any, penalties: Any, factors: Any, ties: str) -> Any:
    from sksurv.linear_model import CoxnetSurvivalAnalysis
    from sksurv.util import Surv

    model = CoxnetSurvivalAnalysis(l1_ratio=1.0, alphas=rescaled(penalties, factors), penalty_factor=factors)
    return model.fit(x, Surv.from_arrays(event.astype(bool), times)).coef_.T


def main(peer: str, folder: Path) -> None:
    warnings.simplefilter("ignore")
    path, task = globals()[peer.replace("-", "_")], json.loads((folder / "task.json").read_text())
    times, event, fold, penalties = (np.array(task[key]) for key in ("time", "event", "fold", "penalties"))
    times = times + 1  # some peers refuse a time of zero, and only the order matters
    x = np.fromfile(folder / "x.bin").reshape(-1, len(times)).T
    factors = (np.arange(x.shape[1]) >= task["clinical"]).astype(float)
    path(np.asfortranarray(x[:, :20]), times, event, penalties[:2], factors[:20].copy(), task["ties"])  # imports
    totals: list[float] = []
    while len(totals) < 5 and sum(totals) < 3:
        totals.append(0.0)
        for held_out in [*np.unique(fold), -1]:
            rows = fold != held_out
            own = np.asfortranarray(x[rows] - x[rows].mean(axis=0))
            start = time.perf_counter()
            coefs = path(own, times[rows], event[rows], penalties.copy(), factors.copy(), task["ties"])
            totals[-1] += time.perf_counter() - start
    risks = np.asarray(coefs @ x.T)
    answer = {"seconds": min(totals), "values": risks[min(task["chosen"], len(risks) - 1)].tolist()}
    (folder / "answer.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
