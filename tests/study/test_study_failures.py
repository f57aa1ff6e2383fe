import multiprocessing
import os
import random
import signal
import subprocess
import threading
import time

import pytest
from faulty_plugin import Faulty, toy_cohort
from study_helpers import QUICK_COMMAND, TOY, is_gone, lines, results, started, stored, wait_until

import coxbench
from coxbench.study.execute.processes import WORKER, process_for, started_ahead

REASONS = {
    "raise": "ZeroDivisionError",
    "nan": "missing or infinite risk",
    "decline": "Too few patients for me",
    "hang": "time limit of 10 s",
    "kill": "signal 9",
    "exit": "exit status 3",
}
QUIET = {"metrics": [], "tracking": False}


def test_each_fault_costs_one_split_of_one_model_and_is_tried_again(tmp_path):
    cure, diary = tmp_path / "cure", tmp_path / "diary"
    methods = {fault: Faulty(fault=fault, cure=str(cure), diary=str(diary)) for fault in ("none", *REASONS, "print")}
    options = {"splits": 3, "time_limit": 10, **QUIET}
    coxbench.run_study(toy_cohort(), methods["none"], workers=0, **options)  # compiles outside the time limit

    table = coxbench.run_study(toy_cohort(), methods, workers=2, output=tmp_path / "out", **options)
    failed = table[table["status"] == "failed"].set_index("label")
    assert sorted(failed.index) == sorted(REASONS)
    for fault, reason in REASONS.items():
        assert reason in failed.loc[fault, "reason"]
    assert failed["deviance"].isna().all()
    assert table.query("label != 'clinical'").groupby("split")["deviance"].nunique().tolist() == [1, 1, 1]
    assert all(map(is_gone, set(lines(diary)) - {lines(diary)[0]}))

    cure.touch()
    diary.unlink()
    coxbench.run_study(toy_cohort(), methods, workers=1, output=tmp_path / "out", **options)
    assert len(lines(diary)) == len(REASONS)
    coxbench.run_study(toy_cohort(), methods, workers=0, output=tmp_path / "clean", **options)
    assert results(tmp_path / "out") == results(tmp_path / "clean")


@pytest.mark.parametrize(("fault", "status", "verb"), [("raise", 1, "failed"), ("decline", 0, "declined")])
def test_the_exit_status_tells_a_failure_from_a_refusal(run_here, tmp_path, fault, status, verb):
    options = [f"method.fault={fault}", "splits=3", "workers=0", "tracking.enabled=false"]
    assert f"{verb} 1 of 3 fits" in run_here(*TOY, *options, f"output={tmp_path}", status=status)


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_an_interrupted_study_even_one_that_hangs(tmp_path, blow):
    options = ["method.fault=hang", "method.diary=diary", "splits=3", "covariates=genomic"]
    command = [*QUICK_COMMAND, "run", *TOY, *options, "workers=2"]
    with started(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as study:
        wait_until(lambda: len(stored(tmp_path / "results")) == 2 and len(lines(tmp_path / "diary")) == 3)
        study.send_signal(blow)
        wait_until(lambda: all(map(is_gone, lines(tmp_path / "diary"))), seconds=10)
        assert "Traceback" not in study.communicate()[1]
    assert coxbench.open_study(tmp_path / "results").results["status"].tolist() == ["ok", "ok"]
    if blow == signal.SIGINT:
        assert study.returncode == 130
        assert results(tmp_path / "results").count(",ok,") == 2


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs inherit it as ignored


def test_a_study_killed_at_twenty_random_moments_loses_no_finished_split(tmp_path):
    diary, output, moments = tmp_path / "diary", tmp_path / "out", random.Random(0)
    arguments, options = (toy_cohort(), Faulty(diary=str(diary), pause=0.002)), dict(QUIET)
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["coxbench.run"])
    for attempt in range(20):
        before, workers = stored(output), 2 * (attempt % 7 == 0)
        options["splits"] = len(before) + 1000  # more than it can finish, however late the blow
        diary.unlink(missing_ok=True)
        study = processes.Process(
            target=coxbench.run_study, args=arguments, kwargs={"output": output, "workers": workers, **options}
        )
        study.start()
        wait_until(lambda: len(lines(diary)) > 2)
        time.sleep(moments.uniform(0, 0.04))
        study.kill()
        study.join()
        assert study.exitcode == -signal.SIGKILL
        wait_until(lambda: all(map(is_gone, set(lines(diary)))), seconds=10)
        after = stored(output)
        assert before.items() <= after.items()
        # All that is lost is the fit that each worker had in hand.
        assert len(after) - len(before) >= len(lines(diary)) - max(workers, 1)
        assert len(coxbench.open_study(output).results) == len(after)
    options["splits"] = len(after) + 10
    coxbench.run_study(*arguments, output=output, workers=0, **options)
    coxbench.run_study(*arguments, output=tmp_path / "clean", workers=0, **options)
    assert results(output) == results(tmp_path / "clean")


def test_a_worker_outlives_the_thread_of_another_study():
    taken, began = threading.Event(), []

    def other_study():
        with started_ahead(None, True, False):
            began.append(True)
            taken.wait()

    (thread := threading.Thread(target=other_study)).start()
    wait_until(lambda: began)
    with process_for(WORKER) as worker:
        pid = worker.submit(os.getpid).result()
        taken.set()
        thread.join()
        time.sleep(0.3)
        assert worker.submit(os.getpid).result() == pid
