"""`devlint verify`."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from devlint.engine.linter import linter_for
from devlint.findings import Finding
from devlint.report.places import relative
from devlint.report.text import Line, counted, is_terminal, line, show
from devlint.runtime import RefusedError
from devlint.runtime.machines import Machine, Setup
from devlint.runtime.options import command_and_checker, machine_from, refuse, script_parser
from devlint.runtime.run.display import place_name
from devlint.runtime.run.launch import RunRequest
from devlint.runtime.run.results import RunResult
from devlint.runtime.tables import table, verdict_piece
from devlint.runtime.verify.exposure import choose_machines
from devlint.runtime.verify.stages import Stages
from devlint.runtime.verify.trials import Trials
from devlint.runtime.verify.verification import Verification, verify
from devlint.settings import SettingsError
from devlint.sources.document import Document
from devlint.sources.writing import UnwritableSource, replace_file


def main(argv: list[str]) -> int:
    parser = script_parser(
        "verify", "Runs a script before and after its fixes. This runs your code, and is no sandbox."
    )
    parser.add_argument("--unsafe-fixes", action="store_true", help="try the unsafe fixes too")
    parser.add_argument("--fix", action="store_true", help="write the fixes that prove cured or harmless")
    options = parser.parse_args(argv)
    try:
        trials, machines = _plan(options)
        verification = verify(trials, machines)
    except (RefusedError, SettingsError) as error:
        return refuse(str(error))
    if options.output_format == "json":
        print(json.dumps(_json(verification), indent=2))
    else:
        show(_lines(verification), sys.stdout)
    for path in sorted(trials.stages.changed):
        _note(f"warning: {relative(path)} changed during a run, and the script may have done it")
    if options.fix and not _write(trials, verification.proven):
        return 2
    if verification.proven and not options.fix:
        _note(f"--fix writes the {counted(len(verification.proven), 'fix', 'fixes')} that proved cured or harmless")
    return verification.status


def _note(text: str) -> None:
    show([line(text)], sys.stderr)


def _plan(options: Namespace) -> tuple[Trials, list[Machine]]:
    command, checker = command_and_checker(options)
    project = Path.cwd().resolve()
    if project == project.parent:
        raise RefusedError("run verify in the project's folder: it lints and protects the working directory")
    if command.script and not command.script.resolve().is_relative_to(project):
        raise RefusedError(f"{relative(command.script)} is outside the working directory, which is what verify lints")
    findings, documents = _lint(project)
    fixable = [finding for finding in findings if finding.fix and finding.span.path in documents]
    fixes = [each for each in fixable if options.unsafe_fixes or (each.fix and each.fix.applicability == "safe")]
    _note(f"{counted(len(findings), 'finding')}, {counted(len(fixes), 'fix', 'fixes')} to try")
    if len(fixes) < len(fixable):
        _note(f"--unsafe-fixes tries {len(fixable) - len(fixes)} more")
    job = RunRequest(command.arguments, options.timeout, options.steps)
    trials = Trials(checker, job, Stages(project, _note), documents, fixes, _progress)
    given = machine_from(options)
    return trials, [given] if given != Machine() else choose_machines(
        trials, checker, findings, command.arguments, _note
    )


def _lint(project: Path) -> tuple[list[Finding], dict[Path, Document]]:
    """Also gives the files that have findings, but for any that has been edited meanwhile."""
    linter = linter_for([project], jobs=None)
    findings = linter.lint().findings
    documents = {}
    for path in {finding.span.path for finding in findings}:
        document = linter.workspace.document(path)
        if document and not linter.changed_since_traced(path):
            documents[path] = document
    return findings, documents


def _progress(setup: Setup, fixes: int, result: RunResult | None) -> None:
    state = f"with {counted(fixes, 'fix', 'fixes')}" if fixes else "as it is"
    heading = f"  {setup.machine.name} ({setup.backend}), {state}: "
    on_terminal = is_terminal(sys.stderr)
    if result is not None:
        sys.stderr.write("\r\x1b[K" if on_terminal else "")
        show([line(heading, verdict_piece(result.verdict), f" in {result.seconds:.1f} s")], sys.stderr)
    elif on_terminal:
        sys.stderr.write(heading + "running")
    sys.stderr.flush()


def _write(trials: Trials, fixes: list[Finding]) -> bool:
    variant = trials.variant(fixes)
    written, succeeded = 0, True
    for path, revision in sorted(variant.revisions.items()):
        try:
            replace_file(path, revision.after.data, expected=revision.before.data)
        except UnwritableSource as error:
            refuse(f"{relative(path)}: not fixed: {error}")
            succeeded = False
        else:
            written += sum(fix.span.path == path and fix not in variant.left_out for fix in fixes)
    _note(f"wrote {counted(written, 'fix', 'fixes')}")
    return succeeded


def _outcome(result: RunResult) -> tuple[str, str]:
    return verdict_piece(result.verdict, result.faults[0].kind.name if result.faults else result.obstacle or "")


def _lines(verification: Verification) -> Iterator[Line]:
    yield line()
    rows = [
        (before.setup.machine.name, before.setup.backend, _outcome(before), _outcome(after))
        for before, after in verification.runs
    ]
    yield from table(("machine", "GPUs", "before", "after"), rows)
    yield line()
    for fix, (verdict, reason) in verification.fixes.items():
        where = f"{relative(fix.span.path)}:{fix.span.start.row}"
        yield line(verdict_piece(verdict), f" {fix.code} ", (where, "cyan"), f"  {fix.fix.message if fix.fix else ''}")
        yield line("    ", (reason, "dim"), hang=4)
    if not verification.fixes:
        yield line("There is no fix to verify.")
    remaining: dict[str, list[str]] = {}
    for _, after in verification.runs:
        if after.verdict != "pass":
            place = after.faults[0].place if after.faults else next(iter(after.stack), None)
            problem = ": ".join(filter(None, [place_name(place), after.reason]))
            remaining.setdefault(problem, []).append(after.setup.machine.name)
    for problem, names in remaining.items():
        yield line()
        yield line((f"After, on {'; '.join(names)}: ", "bold"), problem, hang=4)


def _json(verification: Verification) -> dict[str, object]:
    machines = [
        {"name": before.setup.machine.name, "backend": before.setup.backend}
        | {"before": before.verdict, "after": after.verdict}
        for before, after in verification.runs
    ]
    fixes = [
        {"code": fix.code, "filename": relative(fix.span.path), "row": fix.span.start.row, "verdict": verdict}
        for fix, (verdict, _) in verification.fixes.items()
    ]
    return {"machines": machines, "fixes": fixes}
