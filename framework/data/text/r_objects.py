"""The tables in R's .rds and .rda files: data frames, matrices, and Bioconductor's two containers."""

import logging
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coxbench.data.text import limits
from coxbench.data.text.cells import name_key
from coxbench.data.text.decoding import opened
from coxbench.errors import CoxbenchError, some

_BYTES_PER_PACKED_BYTE = 6
_NULL = "\x01NULL\x01"  # how R stores an empty slot
_GENE_COLUMNS = ("entrezgeneid", "entrezid", "genesymbol", "symbol", "genename", "gene", "geneassignment")


class RTables(NamedTuple):
    """`expression` is the only table where there is one. `features` has the genes of its probes."""

    expression: pd.DataFrame
    clinical: pd.DataFrame | None = None
    features: pd.DataFrame | None = None


def is_r_file(path: str | Path) -> bool:
    return Path(str(path)).suffix.lower() in (".rds", ".rda", ".rdata")


def read_r(path: str | Path, wanted: Collection[str] = ()) -> RTables:
    """`wanted` has columns of the clinical table. No R code is run."""
    objects = _objects(path)
    containers = {name: one for name, one in objects.items() if hasattr(one, "phenoData") or hasattr(one, "colData")}
    frames = {name: frame for name, one in objects.items() if (frame := _as_frame(one)) is not None}
    if len(containers) > 1 or (len(frames) > 2 and not containers):
        raise CoxbenchError(f"{path} holds {some(containers or frames)}. Save the one you want with saveRDS().")
    if containers:
        found = _of_container(containers.popitem()[1], str(path))
    elif frames:
        keys = set(map(name_key, wanted))
        found = RTables(*sorted(frames.values(), key=lambda one: (_hits(one, keys), -one.size)))
    else:
        raise CoxbenchError(f"{path} holds no data frame, matrix, ExpressionSet or SummarizedExperiment.")
    limits.check_table(len(found.expression), found.expression.shape[1], str(path))
    return found


def _hits(frame: pd.DataFrame, keys: set[str]) -> int:
    return len(keys.intersection(name_key(str(name)) for name in frame.columns))


def _objects(path: str | Path) -> dict[str, Any]:
    import rdata

    classes = dict(rdata.conversion.DEFAULT_CLASS_MAP) | {
        "data.frame": lambda columns, attributes: _data_frame(columns, attributes["row.names"]),
        "Date": lambda days, _: pd.to_datetime(_floats(days), unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(_floats(seconds), unit="s"),
        "difftime": lambda amounts, attributes: pd.to_timedelta(
            _floats(amounts), {"secs": "s", "mins": "min", "weeks": "W"}.get(unit := str(attributes["units"][0]), unit)
        ),
    }
    with opened(path) as file, warnings.catch_warnings(action="ignore"):  # of each class that it has no name for
        limits.check_memory(file.seek(0, 2) * _BYTES_PER_PACKED_BYTE, str(path))
        file.seek(0)
        try:
            content = rdata.conversion.convert(rdata.parser.parse_data(file.read()), classes, default_encoding="utf-8")
        except MemoryError:
            raise
        except Exception as error:  # its parser lets through whatever a damaged file leads to
            raise CoxbenchError(
                f"{path} is damaged, or holds what cannot be read outside R ({str(error)[:80]}). "
                "Copy it again, or save its tables with write.csv()."
            ) from None
    if (
        isinstance(content, dict)
        and len(content) == 1
        and all(isinstance(one, dict | list) for one in content.values())
    ):
        (content,) = content.values()  # one list, saved under its name
    if isinstance(content, list):
        return {f"[[{place}]]": one for place, one in enumerate(content, 1)}
    return content if isinstance(content, dict) else {"": content}


def _floats(values: Any) -> np.ndarray:
    return np.ma.filled(np.ma.masked_invalid(values).astype(float), np.nan)


def _as_frame(value: Any) -> pd.DataFrame | None:
    if isinstance(value, pd.DataFrame):
        return value
    if getattr(value, "ndim", 0) != 2:
        return None
    frame = value.to_pandas().rename_axis(index=None, columns=None) if hasattr(value, "dims") else pd.DataFrame(value)
    return frame.where(frame.notna())  # R's NA is a kind of NaN at which NumPy warns


def _data_frame(columns: Any, row_names: Any) -> pd.DataFrame:
    """A matrix among the columns, such as a Surv, becomes `name.time` and `name.status`. Lists are left out."""
    flat: dict[str, Any] = {}
    for name, column in columns.items() if isinstance(columns, Mapping) else ():
        if (inner := _as_frame(column)) is not None:
            flat |= {f"{name}.{part}": values.array for part, values in inner.items()}
        elif isinstance(column, np.ma.MaskedArray):
            flat[name] = np.array(column.tolist(), object)
        elif getattr(column, "ndim", 0) == 1:
            flat[name] = column.to_numpy() if hasattr(column, "dims") else column
    has_names = isinstance(row_names, np.ndarray) and row_names.dtype.kind in "OU"
    flat = {name: _floats(one) if one.dtype.kind == "f" else one for name, one in flat.items()}
    return pd.DataFrame(flat, index=row_names if has_names else None)


def _slot(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    return None if isinstance(value, str) and value == _NULL else value


def _of_container(container: Any, source: str) -> RTables:
    if hasattr(container, "phenoData"):
        assays = dict(sorted(container.assayData.items(), key=lambda assay: assay[0] != "exprs"))
        clinical, features = container.phenoData.data, container.featureData.data
        genes = features.index if len(features) else None
    else:
        held = _slot(container.assays, "data") or _slot(container.assays, ".xData", "data")
        assays, ranges = _slot(held, "listData"), _slot(container, "rowRanges")
        names = (_slot(container, "NAMES"), _slot(ranges, "ranges", "NAMES"), _slot(ranges, "partitioning", "NAMES"))
        genes = next((one for one in names if one is not None), None)
        clinical = _data_frame(container.colData.listData, _slot(container.colData, "rownames"))
        features = _data_frame(_slot(ranges or container, "elementMetadata", "listData"), genes)
    name, first = next(iter(assays.items() if isinstance(assays, Mapping) else enumerate(assays or (), 1)), ("", None))
    if (expression := _as_frame(first)) is None:
        raise CoxbenchError(f"{source} has no plain matrix of expression. Make its first assay one, with as.matrix().")
    if len(assays) > 1:
        logging.getLogger("coxbench").info("Of the %d assays in %s, %s is used.", len(assays), source, name)
    if genes is not None:
        expression.index = pd.Index(genes)
    if clinical.index.dtype.kind not in "iu":
        expression.columns = clinical.index
    named = {name_key(str(name)): name for name in features}
    column = next((named[key] for key in _GENE_COLUMNS if key in named), None)
    has_probes = column is not None and (features[column].to_numpy(object) != features.index).mean() > 0.5
    return RTables(expression, clinical, features[[column]] if has_probes else None)
