"""Brings the records of format 1 up to date as they are read. It stored no traits, so they follow from its names."""

from typing import Any

from coxbench.citations import BAIR, CHEN_AND_WANG, CROSS_VALIDATED, SHORTCUT

_CROSS_VALIDATED = {"univariate", "pcr", "spcr", "pls", "spls", "ridge", "lasso", "elastic_net"}
_ABLATIONS = {"shuffle": True, "screen_genes": False, "clusters": False, "threshold": 0}


def current_model(record: dict[str, Any]) -> dict[str, Any]:
    if "citations" in record:
        return record
    settings = {name.removeprefix("pathways."): value for name, value in record["settings"].items()}
    pathways = "pathways" in settings or record["method"] in ("pathway_spca", "pathway_lasso")
    method = record["method"].removeprefix("pathway_")
    cited = {
        CROSS_VALIDATED: method in _CROSS_VALIDATED,
        BAIR: method == "spca",
        CHEN_AND_WANG: pathways,
        SHORTCUT: pathways and settings.get("nested") is False,
    }
    return record | {
        "citations": [list(citation) for citation, applies in cited.items() if applies],
        "on_genes": method * pathways,
        "ablations": [name for name, value in _ABLATIONS.items() if pathways and settings.get(name) == value],
    }


def current_fit(record: dict[str, Any]) -> dict[str, Any]:
    for row in record.get("pathways") or ():
        row.setdefault("is_cluster", row["set"].startswith("cluster "))
    return record
