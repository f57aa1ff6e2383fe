import pandas as pd
import pytest

import coxbench


@pytest.fixture(scope="session")
def table(reference):
    return pd.DataFrame(reference("outcomes")["data"]).set_index("id").rename(index="P{:03}".format)


@pytest.fixture(scope="session")
def cohort_of(table):
    def cohort(table=table, **options):
        roles = {"time": "time", "event": "cause", "event_value": 1, "covariates": ["x1", "x2", "x3"], "strata": "site"}
        return coxbench.Cohort.from_frames(None, table, **roles | options)

    return cohort
