"""`devlint check`."""

from __future__ import annotations

import os
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from devlint.cli.check_options import STDIN, Options, resolver_for
from devlint.cli.check_output import Output, complain
from devlint.engine.linter import Linter, Result, linter_for
from devlint.engine.projects import cache_folder_for
from devlint.report.places import relative
from devlint.report.progress import ProgressBar
from devlint.report.text import counted, line
from devlint.settings import SettingsError
from devlint.settings.resolver import Resolver
from devlint.settings.selection import UNREADABLE

if TYPE_CHECKING:
    from devlint.engine.fixing import Change


def main(argv: list[str]) -> int:
    options = _options_from(argv)
    try:
        with closing(ProgressBar(enabled=not options.quiet)) as progress:
            return _Check(options, progress).run()
    except SettingsError as error:
        complain(str(error))
        return 2


def _options_from(argv: list[str]) -> Options:
    # Loading and setting up argparse is a tenth of a short run.
    if all(word and not word.startswith("-") for word in argv):
        options = Options()
        options.paths = argv
        return options
    from devlint.cli.check_flags import parse_flags

    return parse_flags(argv)


class _Check:
    def __init__(self, options: Options, progress: ProgressBar) -> None:
        self._options = options
        self._progress = progress
        self._output = Output(options)
        names = [options.stdin_filename or STDIN] if options.stdin else options.paths or ["."]
        self._paths = [Path(os.path.abspath(name)) for name in names]
        if options.stdin and os.path.isdir(self._paths[0]):
            raise SettingsError(f"--stdin-filename: {names[0]!r} is a folder")
        self._stdin = sys.stdin.buffer.read() if options.stdin else b""
        self._linter = self._make_linter(resolver_for(options))

    def _make_linter(self, resolver: Resolver) -> Linter:
        options = self._options
        return linter_for(
            self._paths,
            resolver,
            unsaved={self._paths[0]: self._stdin} if options.stdin else None,
            jobs=options.jobs,
            cache_folder=None if options.no_cache or options.stdin else _cache_folder(options, resolver),
            progress=self._progress,
            use_baseline=not (options.no_baseline or options.write_baseline),
        )

    def run(self) -> int:
        options, linter, output = self._options, self._linter, self._output
        if options.show_files:
            output.results([line(relative(path)) for path in linter.files])
            return 0
        if not linter.files and not options.force_exclude:
            output.note("no Python files, notebooks or shell scripts found")

        result, changes = self._fix() if options.fix or options.diff else (linter.lint(), [])
        self._progress.close()
        if options.diff:
            failed = self._show_diff(result, changes)
        elif options.write_baseline:
            failed = self._write_baseline(result, Path(os.path.abspath(options.write_baseline)))
        else:
            failed = self._report(result, changes)
        output.passed_over(linter.passed_over())
        output.mistyped(linter.mistyped_comments())
        output.cuts(result.cuts)
        output.crashes(result.crashes)
        return 2 if result.crashes else int(failed and not options.exit_zero)

    def _fix(self) -> tuple[Result, list[Change]]:
        from devlint.engine.fixing import Fixer

        options = self._options
        fixer = Fixer(self._linter, unsafe=options.unsafe_fixes)
        result = fixer.settle()
        if fixer.changes and not (options.diff or options.stdin):
            result = fixer.write()
        self._progress.close()
        for path, reason in fixer.problems:
            complain(f"{relative(path)}: {reason}")
        return result, [change for _, change in sorted(fixer.changes.items())]

    def _show_diff(self, result: Result, changes: list[Change]) -> bool:
        unreadable = [finding for finding in result.findings if finding.code == UNREADABLE]
        for finding in unreadable:
            complain(f"{relative(finding.span.path)}: {finding.message}")
        self._output.diff(changes, result.findings)
        return bool(changes or unreadable)

    def _write_baseline(self, result: Result, file: Path) -> bool:
        from devlint.engine.baseline import update_baseline

        if missing := [path for path in self._paths if not os.path.lexists(path)]:
            raise SettingsError(f"{relative(missing[0])}: no such file or folder, so no baseline was written")
        entries = self._linter.baseline_entries()
        update_baseline(file, entries, replacing=self._paths)
        self._output.note(f"recorded in {relative(file)}: {counted(len(result.findings), 'finding')}")
        if all(self._linter.resolver.for_file(path).baseline != file for path in self._linter.files):
            self._output.note("to use it, pass --baseline, or name it in the `baseline` setting")
        return False

    def _report(self, result: Result, changes: list[Change]) -> bool:
        linter = self._linter
        if self._options.stdin and self._options.fix:
            sys.stdout.buffer.write(changes[0].after.data if changes else self._stdin)
            sys.stdout.buffer.flush()
        fixed = sum(len(change.fixed) for change in changes)
        self._output.findings(
            result,
            linter.excerpts(),
            files=len({*linter.files, *(each.span.path for each in result.findings)}) - len(linter.passed_over()),
            fixed=fixed,
        )
        if folders := [path for path in self._paths if os.path.isdir(path)]:
            self._output.stale(linter.stale_entries(folders))
        return any(linter.resolver.for_file(finding.span.path).fails_on(finding) for finding in result.findings)


def _cache_folder(options: Options, resolver: Resolver) -> Path:
    return Path(options.cache_dir or cache_folder_for(resolver))
