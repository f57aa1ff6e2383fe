"""The tables in R's .rds and .rda files: data frames, matrices, and Bioconductor's two containers."""

import logging
import re
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from coxbench.data.text import limits
from coxbench.data.text.cells import is_missing, name_key, texts
from coxbench.data.text.decoding import opened
from coxbench.errors import CoxbenchError, some

_BYTES_PER_PACKED_BYTE = 6
_NULL = "\x01NULL\x01"  # how R stores an empty slot
_NAMESAKE = re.compile(r"\x01\d+")
_ID = re.compile(r"(sample|patient)?id|sample|patient")
_GENE_COLUMNS = ("entrezgeneid", "entrezid", "genesymbol", "symbol", "genename", "gene", "geneassignment")

log = logging.getLogger("coxbench")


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
    if len(containers) > 1:
        raise CoxbenchError(f"{path} holds {some(containers)}. Save the one you want with saveRDS().")
    if not (containers or frames):
        raise CoxbenchError(f"{path} holds no data frame, matrix, ExpressionSet or SummarizedExperiment.")
    found = _of_container(containers.popitem()[1], str(path)) if containers else _of_frames(frames, wanted, str(path))
    if isinstance(found.expression.columns, pd.RangeIndex):
        raise CoxbenchError(f"The matrix in {path} has no colnames(), and tables are never joined by position.")
    limits.check_table(len(found.expression), found.expression.shape[1], str(path))
    return found


def _of_frames(frames: dict[str, pd.DataFrame], wanted: Collection[str], source: str) -> RTables:
    """The clinical table is the one that has the wanted columns, and the expression is much the largest of the rest."""
    keys, largest = set(map(name_key, wanted)), sorted(frames.values(), key=lambda frame: -frame.size)
    if len(largest) == 1:
        return RTables(largest[0])
    clinical = max([*largest[1:], largest[0]], key=lambda one: len(keys & {name_key(str(name)) for name in one}))
    expression, *others = (frame for frame in largest if frame is not clinical)
    if others and others[0].size * 5 > expression.size:
        raise CoxbenchError(f"{source} holds {some(frames)}. Save just the expression and the clinical table.")
    return RTables(expression, clinical)


def _objects(path: str | Path) -> dict[str, Any]:
    import rdata

    classes = dict(rdata.conversion.DEFAULT_CLASS_MAP) | {
        "data.frame": lambda columns, attributes: _data_frame(columns, attributes["row.names"]),
        "factor": _factor,
        "ordered": _factor,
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
            _number_namesakes((parsed := rdata.parser.parse_data(file.read())).object)
            content = rdata.conversion.convert(parsed, classes, default_encoding="utf-8")
        except MemoryError:
            raise
        except Exception as error:  # its parser lets through whatever a damaged file leads to
            reason = str(error)[:80] or type(error).__name__
            raise CoxbenchError(
                f"{path} is damaged, or holds what cannot be read outside R ({reason}). "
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


def _number_namesakes(root: Any) -> None:
    """rdata makes a list a dictionary, which would keep only the last of the elements that share a name."""
    for node in (nodes := [root]):  # grows as it is read
        nodes += filter(None, [node.attributes, *(node.value if node.info.type.name in ("LIST", "VEC") else ())])
        tag = node.info.type.name == "LIST" and node.tag and (node.tag.referenced_object or node.tag).value.value
        if tag == b"names" and node.value[0].info.type.name == "STR":
            first: dict[bytes, int] = {}
            for place, name in enumerate(node.value[0].value):
                if name.value and first.setdefault(name.value, place) != place:
                    name.value += b"\x01%d" % place


def _factor(codes: Any, attributes: Mapping[str, Any]) -> pd.Categorical:
    """NA may be one of the levels."""
    levels = [None, *attributes["levels"]]
    return pd.Categorical([levels[code] for code in np.ma.filled(codes, 0)], [one for one in levels if one is not None])


def _floats(values: Any) -> np.ndarray:
    return np.ma.filled(np.ma.masked_invalid(values).astype(float), np.nan)


def _as_frame(value: Any) -> pd.DataFrame | None:
    if isinstance(value, pd.DataFrame):
        return value
    if hasattr(value, "listData") and hasattr(value, "nrows"):  # Bioconductor's DataFrame
        return _data_frame(value.listData, _slot(value, "rownames"))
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
    frame = pd.DataFrame(flat, index=row_names if has_names else None)
    if row_names is not None and not has_names and not np.ma.is_masked(row_names) and len(row_names):
        frame.insert(0, "", np.asarray(row_names), allow_duplicates=True)  # ids or row numbers, as write.csv has them
    return frame.rename(columns=lambda name: _NAMESAKE.sub("", str(name)))


def _labelled(frame: pd.DataFrame) -> pd.DataFrame:
    """A container's row names are ids, even if they are numbers."""
    return frame.drop(columns="").set_axis(frame[""].astype(str).tolist()) if "" in frame else frame


def _slot(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    return None if isinstance(value, str) and value == _NULL else value


def _of_container(container: Any, source: str) -> RTables:
    if hasattr(container, "phenoData"):
        assays = dict(sorted(container.assayData.items(), key=lambda assay: assay[0] != "exprs"))
        clinical, features = _labelled(container.phenoData.data), _labelled(container.featureData.data)
        genes = None if isinstance(features.index, pd.RangeIndex) else features.index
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
        log.info("Of the %d assays in %s, %s is used.", len(assays), source, name)
    named = {name_key(str(name)): texts(column) for name, column in [*features.items()][::-1]}  # the first wins
    symbols = next(
        (key for key in _GENE_COLUMNS if 4 * sum(not is_missing(one) for one in named.get(key, ())) > len(expression)),
        None,
    )
    if genes is not None or (symbols and isinstance(expression.index, pd.RangeIndex)):
        expression.index = pd.Index(named[str(symbols)] if genes is None else genes)
    # Within a container the two tables are in one order, whether or not the samples have names.
    if isinstance(clinical.index, pd.RangeIndex):
        ids = [one for name, one in clinical.items() if _ID.fullmatch(name_key(str(name))) and one.is_unique]
        numbers = ids[0] if ids else range(1, len(clinical) + 1)
        own = numbers if isinstance(expression.columns, pd.RangeIndex) else expression.columns
        clinical.index = pd.Index(texts(own), name=ids[0].name if ids and own is numbers else None)
    expression.columns = clinical.index.rename(None)
    has_probes = symbols and np.mean(np.array(named[symbols], object) != expression.index) > 0.5
    return RTables(
        expression,
        clinical,
        pd.DataFrame({symbols: named[symbols]}, expression.index) if symbols and has_probes else None,
    )
