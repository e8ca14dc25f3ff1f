"""Whether a notebook, or one of its cells, is in a language other than Python.

Editors record "plaintext" for a notebook that has not run yet, and hand-made kernels record anything. So only the name
of a real language counts against Python.
"""

from __future__ import annotations

import re

_KERNEL_LANGUAGES = """
apl bash c c# c++ clojure cling coffeescript coq cpp csharp cuda dart deno elixir erlang f# fish fortran fsharp gap
gnuplot go groovy haskell hy idl ijavascript ir j java javascript js julia kotlin lisp lua macaulay magma maple
mathematica matlab maxima mojo node nodejs ocaml octave perl php powershell prolog pwsh q q# qsharp r racket raku ruby
rust sas scala scheme scilab sh shell sparkr sparql sql stata swift tcl typescript wolfram xcpp zsh
"""
_CELL_LANGUAGES = """
bat css dockerfile html http ini json jsonc kql kusto latex makefile markdown mermaid polyglot raw shellscript toml xml
yaml
"""
_OTHER_LANGUAGES = frozenset((_KERNEL_LANGUAGES + _CELL_LANGUAGES).split())


def is_other_language(*names: object, extension: object = None) -> bool:
    """The first of `names` that tells anything decides. A kernel's file `extension` tells of unlisted languages."""
    for name in (name.lower() for name in names if isinstance(name, str)):
        if "python" in name or "pyspark" in name:
            return False
        # The name may have a version or a dialect after it: "C++17", "julia-1.9", "Wolfram Language".
        if re.split(r"[^a-z+#]", name.strip())[0] in _OTHER_LANGUAGES:
            return True
    return isinstance(extension, str) and extension.lstrip(".").lower() not in ("", "py", "ipy", "ipynb", "txt")
