"""One pytest run: gathers results, from xdist workers too, writes the record, and has the last word."""

import json
import signal
import threading
import time
from collections.abc import Generator
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pytest

from hil.kernel.cache import first_run_notice
from hil.records.run import RunRecord
from hil.report import junit, summary, terminal
from hil.run.chunks import Progress
from hil.run.harness import Harness, Interrupted
from hil.run.match import Match
from hil.run.options import Options
from hil.spec.cases import Case
from hil.spec.errors import InputError, shown

_NEWS = pytest.StashKey[dict[str, Any]]()
_MARKUP = {"pass": "green", "fail": "red", "inconclusive": "yellow", "rig_error": "yellow", "title": "bold"}
_PROGRESS_EVERY = 5.0  # s


def _is_ours(item: pytest.Item) -> bool:
    return hasattr(item, "unfit") or "hil" in getattr(item, "fixturenames", ())


def _restore_default(signal_number: int) -> None:
    signal.signal(signal_number, signal.SIG_DFL)


class Session:
    def __init__(self, config: pytest.Config, given: dict[str, Any]) -> None:
        self._config = config
        reports, self._run_name = given.pop("reports", None), given.pop("run", None)
        self._reports = (
            config.invocation_params.dir / Path(reports).expanduser() if reports else config.rootpath / "reports"
        )
        self._on_worker = hasattr(config, "workerinput")
        listing = config.option.collectonly or config.option.setuponly
        self._recording = not (self._on_worker or listing)
        try:
            self.options = Options(**given)
            # xdist has already given each core a process.
            self.harness = Harness(self.options, 1 if self._on_worker else None, flying=not listing)
        except InputError as error:
            raise pytest.UsageError(str(error)) from None
        config.add_cleanup(self.harness.close)
        if self.harness.station.resource and getattr(config.option, "dist", "no") != "no" and not listing:
            raise pytest.UsageError(f"the rig {self.harness.rig.name} is for one process at a time. Leave out -n.")
        self._files: dict[str, Path] = {}
        self._bad_input: list[str] = []
        self._unfit: dict[str, str] = {}
        self._expected: list[str] = []
        self._finished: set[str] = set()
        self._stop_on_signals()

    def _stop_on_signals(self) -> None:
        """Left alone, SIGTERM and SIGHUP would skip the teardown and the report."""
        if threading.current_thread() is not threading.main_thread():
            return
        for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
                self._config.add_cleanup(partial(_restore_default, number))

    @cached_property
    def _record(self) -> RunRecord:
        rig = self.harness.rig_entry()
        try:
            return RunRecord(self._reports, self._config.rootpath, rig, asdict(self.options), self._run_name)
        except InputError as error:
            self._recording = False
            raise pytest.UsageError(str(error)) from None

    def claim_id(self, case: Case) -> None:
        first = self._files.setdefault(case.id, case.file)
        if first != case.file:
            raise InputError(f"{shown(first)} has the same id, {case.id}. Rename one of them.", case.place())

    def note_bad_input(self, message: str) -> bool:
        """Whether this is news: many scenarios can share one broken vehicle or policy."""
        new = message not in self._bad_input
        self._bad_input += [message] * new
        return new

    def note_unfit(self, test: pytest.Item, name: str, reason: str) -> None:
        test.stash.setdefault(_NEWS, {}).setdefault("unfit", {})[name] = reason

    def note_bad_test_input(self, test: pytest.Item) -> None:
        test.stash.setdefault(_NEWS, {})["bad_input"] = True

    def check(self, test: pytest.Item, match: Match, own_id: str | None = None) -> dict[str, Any]:
        """`own_id` names a scenario that exists only in a Python test."""
        folder = self._record.folder if self._recording else None
        try:
            result = self.harness.grade(match, self._progress(match.case.id), folder)
        except Interrupted as stop:
            if self._recording:
                self._record.add({**stop.entry, "id": own_id or stop.entry["id"]})
            raise KeyboardInterrupt from None
        if own_id:
            result["id"] = own_id
            for check in (check for check in result["checks"] if "again" in check):
                check["again"] = f"hil.fly(..., trial={check['trial']}), with the same arguments, in this test"
        results = test.stash.setdefault(_NEWS, {}).setdefault("results", [])
        if any(earlier["id"] == result["id"] for earlier in results):
            result["id"] += f"#{len(results) + 1}"
        results.append(result)
        prefix = f"{result['id']}/" * (len(results) > 1)  # a Python test may check several scenarios
        test.user_properties += [(prefix + name, value) for name, value in junit.scenario_properties(result)]
        if result["verdict"] != "pass":
            pytest.fail(summary.failure_text(result), pytrace=False)
        return result

    def check_rotor(self, test: pytest.Item) -> None:
        folder = self._record.folder if self._recording else None
        fit = self.harness.station.check_rotor(folder)  # type: ignore[attr-defined]
        test.stash.setdefault(_NEWS, {})["fits"] = [fit]
        test.user_properties += junit.fit_properties(fit)
        if fit["verdict"] != "pass":
            pytest.fail(summary.failure_text(fit), pytrace=False)

    def _progress(self, name: str) -> Progress:
        began = said = time.monotonic()
        plugins = self._config.pluginmanager

        def report(done: int, total: int) -> None:
            nonlocal began, said
            if not done:
                began = said = time.monotonic()
            reporter, capture, now = (
                plugins.get_plugin("terminalreporter"),
                plugins.get_plugin("capturemanager"),
                time.monotonic(),
            )
            if reporter and capture and done < total and now - said > _PROGRESS_EVERY:
                said = now
                with capture.global_and_fixture_disabled():
                    reporter.write_line(
                        f"  {name}: {done} of {total} flights, {(now - began) * (total / done - 1):.0f} s to go"
                    )

        return report

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        if getattr(self.harness.rig, "bench", None):
            from hil.plugin.items import RotorItem

            items.insert(0, RotorItem.from_parent(session, name="bench/rotor", nodeid="bench/rotor", run=self))
        self._unfit = {item.name: reason for item in items if (reason := getattr(item, "unfit", None))}
        # xdist would go on after a collection error, and nothing may fly after bad input.
        dropped = [item for item in items if getattr(item, "unfit", None) or (self._bad_input and _is_ours(item))]
        if dropped:
            items[:] = [item for item in items if item not in set(dropped)]
            self._config.hook.pytest_deselected(items=dropped)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._expected = [item.nodeid for item in session.items if _is_ours(item)]
        if self._expected and self._recording:
            self._record.data["unfit"] = self._unfit
        self._announce_compiling()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._expected = list(ids)
        self._announce_compiling()

    def _announce_compiling(self) -> None:
        """Said where it happens, it would be captured."""
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if reporter and self._recording and self._expected and (notice := first_run_notice()):
            reporter.write_line(notice)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        news = getattr(node, "workeroutput", {}).get("hil", {})
        self._unfit.update(news.get("unfit", {}))
        for message in news.get("bad_input", []):
            self.note_bad_input(message)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        if _is_ours(item):
            # Attributes of a report cross from an xdist worker to the controller, if they are plain.
            report.hil = json.dumps(item.stash.setdefault(_NEWS, {}))
            item.stash[_NEWS] = {}
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        ours, news = hasattr(report, "hil"), json.loads(getattr(report, "hil", "{}"))
        self._unfit.update(news.get("unfit", {}))
        # A skipped scenario stays unfinished, so that skipping can never turn a run green.
        excused = not ours or "unfit" in news
        if excused if report.skipped else report.when == "call":
            self._finished.add(report.nodeid)
        if not (ours and self._recording):
            return
        results, fits = news.get("results", []), news.get("fits", [])
        self._record.data["fits"] += fits
        self._record.data["operator"] = self.harness.operator.answers
        for result in results:
            try:
                self._record.add(result)
            except OSError as error:
                self._recording = False
                pytest.exit(f"cannot write to {shown(self._reports)}: {error.strerror}. This run is lost", 1)
        if report.failed and all(result["verdict"] == "pass" for result in (*results, *fits)):
            # Only a Python test asserts anything of its own. Whatever else was raised is no fault of the policy.
            asserted = report.when == "call" and "bad_input" not in news and report.fspath.endswith(".py")
            verdict = "fail" if asserted else "rig_error"
            self._record.data["errors"].append(
                {"verdict": verdict, "message": f"{report.nodeid}\n{report.longreprtext}"}
            )

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        self.harness.close()
        if self._on_worker:
            self._config.workeroutput["hil"] = {"unfit": self._unfit, "bad_input": self._bad_input}  # type: ignore[attr-defined]
        if not (self._recording and (self._expected or self._met_scenarios or "_record" in vars(self))):
            return
        from hil.report.page import render

        record = self._record
        record.data.update(unfit=self._unfit, operator=self.harness.operator.answers)
        record.data["rig"]["emulated"] |= self.harness.station.emulated  # some devices say so only when they are used
        record.data["errors"] += [{"verdict": "rig_error", "message": message} for message in self._bad_input]
        unfinished = [test for test in self._expected if test not in self._finished]
        record.finish(unfinished, exitstatus == pytest.ExitCode.INTERRUPTED, partial(render, run_folder=record.folder))
        if exitstatus == pytest.ExitCode.OK and record.data["verdict"] != "pass" and self._has_verdict(record):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @property
    def _met_scenarios(self) -> bool:
        return bool(self._files or self._bad_input or self._unfit)

    def _has_verdict(self, record: RunRecord) -> bool:
        """Tests that only look at flights, through `hil.grade` or `hil.fly`, speak for themselves."""
        return bool(self._met_scenarios or any(record.data[key] for key in ("scenarios", "fits", "not_flown")))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if "_record" not in vars(self) or not self._has_verdict(self._record):
            return
        run, write = self._record.data, terminalreporter.write_line
        terminalreporter.section(f"hil: rig {summary.rig_label(run['rig'])}, seed {run['seed']}")
        for line, tone in terminal.table(run):
            write(line, **({_MARKUP[tone]: True} if tone else {}))
        for line in ("", *summary.notes(run), f"Report: {shown(self._record.folder / 'report.html')}"):
            write(line)
        write(
            f"{summary.LABELS[run['verdict']]}: {summary.headline(run)}", bold=True, **{_MARKUP[run["verdict"]]: True}
        )
