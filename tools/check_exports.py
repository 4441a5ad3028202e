#!/usr/bin/env python3
"""Checks that a shared library exports the fletch_* functions of include/fletch.h, and nothing else."""

import re
import subprocess
import sys
from pathlib import Path

HEADER = Path(__file__).resolve().parents[1] / "include/fletch.h"


def main() -> int:
    library = sys.argv[1]
    symbols = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    exported = {line.split()[-1] for line in symbols.splitlines()}
    declared = set(re.findall(r"^FLETCH_API [^(;]*\b(fletch_\w+)\(", HEADER.read_text(encoding="utf-8"), re.MULTILINE))
    for name in sorted(exported - declared):
        print(f"{library} exports {name}, which fletch.h does not declare", file=sys.stderr)
    for name in sorted(declared - exported):
        print(f"{library} lacks {name}, which fletch.h declares", file=sys.stderr)
    return 0 if exported == declared else 1


if __name__ == "__main__":
    sys.exit(main())
