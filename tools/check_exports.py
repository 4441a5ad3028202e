#!/usr/bin/env python3
"""Checks that each library, shared or static, exports the functions of the public headers and nothing else."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DECLARATION = re.compile(r"^FLETCH_API [^(;]*\b((?:fletch_|Adbc)\w+)\(", re.MULTILINE)


def declared_names() -> set[str]:
    headers = [*ROOT.glob("include/*.h"), *ROOT.glob("src/api/adbc/*.h")]
    return {name for header in headers for name in DECLARATION.findall(header.read_text(encoding="utf-8"))}


def exported_names(library: str) -> set[str]:
    table = "--extern-only" if library.endswith(".a") else "--dynamic"
    return set(subprocess.check_output(["nm", table, "--defined-only", "--just-symbols", library], text=True).split())


def main() -> int:
    declared = declared_names()
    faults: list[str] = []
    for library in sys.argv[1:]:
        exported = exported_names(library)
        faults += (f"{library} exports {name}, which is not public" for name in sorted(exported - declared))
        faults += (f"{library} lacks {name}, which is public" for name in sorted(declared - exported))
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
