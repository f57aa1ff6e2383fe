"""Ordinary slips that would give a wrong result without a word."""

import numpy as np
import pandas as pd
import pytest

from coxbench import CoxbenchError


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("tumour_size", np.linspace(0.5, 6, 40)),
        ("her2_status", np.arange(40) % 2),
        ("ECOG", np.arange(40) % 3),
        ("BMI", np.linspace(18.2, 35.1, 40)),
    ],
)
def test_a_clinical_column_that_only_the_expression_table_has_is_no_gene(name, values, tables, build):
    expression = tables[0].assign(**{name: values})
    for table in (expression, expression.T):
        with pytest.raises(CoxbenchError, match=f"'{name}' in the expression table may be clinical"):
            build(table)
    assert name not in build(expression, exclude=name).genes
    assert name in build(expression, genes=["*", name]).genes


def test_genes_that_are_rarely_read_or_all_named_in_words_pass(tables, build):
    assert "ZPBP" in build(tables[0].assign(ZPBP=np.arange(40) % 7 == 0).astype(float)).genes
    assert "Contig63649_RC" in build(tables[0].rename(columns={"GENE0": "Contig63649_RC"})).genes
    assert len(build(tables[0].add_prefix("protein ")).genes) == 60


def test_a_flag_that_behaves_like_alive_asks_for_the_event(tables, build):
    alive = (tables[1]["os_months"].rank() + np.tile([6, -6], 20) > 15).astype(int)
    with pytest.raises(CoxbenchError, match="as survivors would be"):
        build(columns={"status": alive})
    assert build(columns={"status": alive}, event_value=0).y["event"].sum() == (1 - alive).sum()
    words = alive.map({0: "Alive", 1: "Dead"})
    for clear in ({"columns": {"status": alive}, "event_value": 1}, {"columns": {"status": words}}):
        assert build(**clear).y["event"].sum() == alive.sum()


def test_swapped_time_and_event_are_named(build):
    with pytest.raises(CoxbenchError, match="swapped"):
        build(time="status", event="os_months")


def test_a_code_for_a_missing_time_is_no_time(tables, build):
    with pytest.raises(CoxbenchError, match="os_months:9999"):
        build(columns={"os_months": tables[1]["os_months"].mask(tables[1].index == 3, 9999)})


def test_tcgas_two_times_are_one_and_neither_does_alone(tables, build):
    time, dead = tables[1]["os_months"], tables[1]["status"] == 1
    columns = {
        "days_to_death": time.astype(object).where(dead, "[Not Applicable]"),
        "days_to_last_followup": time.where(~dead, (time / 2).where(time > time.quantile(0.8))),
    }
    for names in (list(columns), list(columns)[::-1]):
        cohort = build(columns=columns, time=names)
        assert cohort.time_unit == "days"
        np.testing.assert_array_equal(cohort.y, build().y)
        with pytest.raises(CoxbenchError, match="name both"):
            build(columns=columns, time=names[0])


@pytest.mark.parametrize("empty", ["days_to_death", "days_to_last_followup"])
def test_the_empty_one_of_tcgas_two_times_is_named(empty, tables, build):
    time, dead = tables[1]["os_months"], tables[1]["status"] == 1
    columns = {"days_to_death": time.where(dead), "days_to_last_followup": time.where(~dead)} | {empty: "NA"}
    with pytest.raises(CoxbenchError, match=f"'{empty}' is empty") as refusal:
        build(columns=columns, time=list(columns))
    assert "name both" not in str(refusal.value)


def test_tcgas_second_header_is_skipped(tables, load):
    header, rest = tables[0].T.to_csv(sep="\t", index_label="Hybridization REF").split("\n", 1)
    text = "\n".join([header, "gene_id" + "\tnormalized_count" * 40, rest])
    pd.testing.assert_frame_equal(load(text).X, load().X)


def test_a_cohorts_table_is_its_own_to_edit(tables, build):
    cohort = build()
    cohort.X.iloc[0, -1] = 99
    assert cohort.X.iloc[0, -1] == 99 != tables[0].iloc[0, -1]
