"""Further omics tables, each read by its own choices and set beside the cohort's patients."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from coxbench.data.checks import leaks, strays
from coxbench.data.notes import flow_note
from coxbench.data.outcome import Outcome
from coxbench.data.read.expression import read_values, with_labels
from coxbench.data.read.join import join
from coxbench.data.read.options import Choices
from coxbench.data.read.transform import recipe_of, transformed
from coxbench.data.schema import Recipe
from coxbench.data.text.patient_ids import loose
from coxbench.data.text.tables import Table
from coxbench.errors import CoxbenchError, some

_FEW = 5


def read_blocks(
    choices: Choices,
    names: Collection[str],
    ids: pd.Index,
    y: Outcome | None,
    notes: list[str],
    known: Collection[str] = (),
) -> tuple[dict[str, pd.DataFrame], dict[str, Recipe]]:
    """Each block as patients × features, named as in `mutation:TP53`, and how it was read.

    A patient without the assay has a row of NaN. `y` is given for a cohort to train on.
    `known` has a model's features, for patients to score, of whom none need have the assay if they are few.
    """
    blocks, recipes = {}, {}
    for name in names:
        if name not in choices.blocks:
            raise CoxbenchError(f"The model needs a table of {name}. Give it as 'dataset.blocks={{{name}:FILE}}'.")
        own: list[str] = []
        try:
            listed = patients_of(choices.blocks[name], name, known)["id"] if known and len(ids) <= _FEW else None
            if listed is not None and set(map(loose, listed)).isdisjoint(map(loose, ids)):
                features = [feature.removeprefix(f"{name}:") for feature in known if feature.startswith(f"{name}:")]
                block = pd.DataFrame(np.nan, ids, features)
            else:
                block, recipes[name] = _read(choices.blocks[name], choices.for_block(name), ids, y, own)
        except CoxbenchError as error:
            mend = str(error).replace("Set dataset.transform to", f"Set dataset.transform.{name} to")
            raise CoxbenchError(f"In the {name} table: {mend}") from None
        blocks[name] = block.add_prefix(f"{name}:")
        notes += [f"In the {name} table: {note}" for note in own]
        if (absent := np.isnan(block.to_numpy()).all(axis=1)).any():
            lacking = (
                f"{absent.sum():,} of {len(ids):,} patients have no {name} assay, so it leaves their risk as it is"
            )
            notes.append(flow_note(lacking, ids[absent], 10))
    return blocks, recipes


def patients_of(source: pd.DataFrame | Table, name: str, known: Collection[str]) -> pd.DataFrame:
    """A block's ids, as a table. They lie on the side that has fewer of the model's features."""
    frame = with_labels(source.frame if isinstance(source, Table) else source)
    return pd.DataFrame(
        {"id": min(frame.axes, key=lambda labels: labels.map(lambda label: f"{name}:{label}").isin(list(known)).sum())}
    )


def _read(
    source: pd.DataFrame | Table, choices: Choices, ids: pd.Index, y: Outcome | None, notes: list[str]
) -> tuple[pd.DataFrame, Recipe]:
    frame, decimal, _ = source if isinstance(source, Table) else Table(source)
    decimal = choices.decimal_mark or decimal
    values = join(frame, pd.DataFrame({"id": ids.unique()}), replace(choices, id="id"), decimal, [])[0]
    if not values.index.is_unique:
        raise CoxbenchError(f"Keep one sample each for {some(values.index[values.index.duplicated()])}.")
    if y is not None:
        values = strays.without_named_outcomes(values, (), notes)
    values = read_values(values, choices, decimal, notes)
    cells = values.to_numpy()
    if (gaps := np.isnan(cells)).mean() > 0.5 and (cells[~gaps] == 1).all() and not gaps.all():
        values = values.fillna(0)
        notes.append("It holds only 1s and blanks, so a blank is read as 0.")
    values = values[~np.isnan(values.to_numpy()).all(axis=1)]
    if not values.size and y is not None:
        raise CoxbenchError("It has no values for these patients.")
    recipe = recipe_of(values, choices)
    values = transformed(values, choices, notes).reindex(ids)
    if y is not None:
        assayed = ~np.isnan(values.to_numpy()).all(axis=1)
        leaks.refuse_outcome_copies(values, y, "Take it out of the table.")
        strays.refuse_second_endpoints(values[assayed], y[assayed], ())
    return values, recipe
