"""The C API through ctypes, which releases the GIL in each call. libfletch lies beside the binary under test."""

import ctypes
import os
import re
from ctypes import byref, c_char, c_char_p, c_int, c_void_p

import pyarrow as pa

from fletch_cli import FLETCH

KEEP_BATCHES, READ_ONCE = range(2)
LIBRARY = FLETCH.parent / "libfletch.so"
IS_SANITIZED = re.search(rb"__[at]san_init", LIBRARY.read_bytes()) is not None
CAN_LOAD = not IS_SANITIZED or "san" in os.environ.get("LD_PRELOAD", "")


class Failure(ctypes.Structure):
    _fields_ = [("status", c_int), ("sql_offset", c_int), ("message", c_char * 1024), ("hint", c_char * 256)]


class FletchError(Exception):
    pass


class Connection:
    """With a database of its own. Keywords are settings."""

    def __init__(self, **settings):
        self.library, self.db, self.conn = ctypes.CDLL(str(LIBRARY)), c_void_p(), c_void_p()
        self.call("fletch_open", None, byref(self.db))
        for name, value in settings.items():
            self.call("fletch_set", self.db, name.encode(), str(value).encode())
        self.call("fletch_connect", self.db, byref(self.conn))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.library.fletch_disconnect(self.conn)
        self.library.fletch_close(self.db)

    def call(self, name, *arguments):
        failure = Failure()
        if getattr(self.library, name)(*arguments, byref(failure)):
            raise FletchError(failure.message.decode())

    def register(self, name, data, use=KEEP_BATCHES):
        capsule, unwrap = data.__arrow_c_stream__(), ctypes.pythonapi.PyCapsule_GetPointer
        unwrap.restype, unwrap.argtypes = c_void_p, [ctypes.py_object, c_char_p]
        self.call("fletch_register", self.conn, name.encode(), c_void_p(unwrap(capsule, b"arrow_array_stream")), use)

    def reader(self, sql):
        stream = (c_void_p * 5)()
        self.call("fletch_query", self.conn, c_char_p(sql.encode()), stream)
        return pa.RecordBatchReader._import_from_c(ctypes.addressof(stream))

    def table(self, sql):
        return self.reader(sql).read_all()

    def rows(self, sql):
        return [tuple(record.values()) for record in self.table(sql).to_pylist()]
