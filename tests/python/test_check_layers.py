"""tools/check_layers.py, on small source trees."""

import subprocess
import sys

import pytest

from fletch_cli import ROOT

HEADERS = ["base/a.h", "io/a.h", "vector/a.h", "scan/a.h", "format/csv/a.h", "format/json/a.h", "cli/a.h"]


@pytest.mark.parametrize(
    ("path", "line", "fault"),
    [
        ("base/b.c", '#include "fletch.h"', ""),
        ("format/csv/b.c", '#include "scan/a.h"', ""),
        ("format/csv/b.c", '#include "format/csv/a.h"', ""),
        ("cli/b.c", '#include "a.h"', ""),
        ("base/simd_avx2.h", "#include <immintrin.h>", ""),
        ("base/b.c", '#include "io/a.h"', "src/base/b.c:1: src/base may not include io/a.h"),
        ("io/b.c", "#include <vector/a.h>", "src/io may not include vector/a.h"),
        ("format/csv/b.c", '#include "../json/a.h"', "src/format/csv may not include format/json/a.h"),
        ("cli/b.c", '#include "base/a.h"', "only fletch.h and its own headers"),
        ("scan/b.simd.c", "x = _mm256_set1_epi8(0);", "_mm256_set1_epi8 belongs in"),
        ("misc/b.c", "", "has no layer"),
    ],
)
def test_faults(tmp_path, path, line, fault):
    for name, text in [*((header, "") for header in HEADERS), (path, line)]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    command = [sys.executable, ROOT / "tools/check_layers.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == (1 if fault else 0)
    assert fault in done.stderr
