"""Fails the command's allocations, one place in the code after another, with tests/faulty_memory.c.

One place in FLETCH_FAULT_STEP is tried. With 1 that is all of them, and `pytest -s` prints the counts.
"""

import contextlib
import mmap
import os
import struct
import subprocess

from fletch_cli import FLETCH, IS_SANITIZED

FAULTY = FLETCH.parent / "tests/fletch_faulty"
STEP = int(os.environ.get("FLETCH_FAULT_STEP", "80" if IS_SANITIZED else "20"))
IDLE, LEARNING, ARMED = range(3)


class Sweep:
    def __init__(self, folder):
        path = folder / "faults"
        path.write_bytes(struct.pack("II", IDLE, STEP))
        self.environment = {"FLETCH_FAULTS": str(path)}
        with path.open("r+b") as file:
            self.control = mmap.mmap(file.fileno(), 8)

    @contextlib.contextmanager
    def mode(self, mode):
        self.control[0] = mode
        try:
            yield
        finally:
            self.has_struck, self.control[0] = self.control[0] == IDLE, IDLE

    def outcomes(self, job):
        """What the job returns, with a failure at a new place each time, and at last with none."""
        count = 0
        while count == 0 or self.has_struck:
            with self.mode(ARMED):
                outcome = job()
            count += 1
            yield outcome
        print(f"{count - 1} allocations failed")

    def run(self, sql, *options):
        """The output, or None after an error that blames memory."""
        command = [FAULTY, "--format=csv", "--set=threads=2", *options, sql]
        done = subprocess.run(command, env=os.environ | self.environment, capture_output=True, timeout=120, check=False)
        assert done.returncode == 0 or (done.returncode in (1, 2) and b"memory" in done.stderr), done.stderr[-4000:]
        return None if done.returncode else done.stdout

    def learn(self, sql, *options):
        """Leaves out the places that this comes by."""
        with self.mode(LEARNING):
            return self.run(sql, *options)

    def outputs(self, sql, *options):
        return self.outcomes(lambda: self.run(sql, *options))
