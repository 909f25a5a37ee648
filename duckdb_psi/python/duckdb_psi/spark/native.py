"""The steps for a cluster (engine/src/interop/cluster/steps.rs), from the extension's file."""

import ctypes
import json
from functools import cache
from typing import Any

from duckdb_psi.connection import extension_path

Give = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


class Error(Exception):
    """The extension refused something. The message ends with the cause, as in SQL."""


class Buffer(ctypes.Structure):
    _fields_ = (("start", ctypes.c_char_p), ("length", ctypes.c_size_t))


def step(name: str, *buffers: bytes, **options: object) -> tuple[Any, list[bytes]]:
    given = [json.dumps({"step": name, **options}).encode(), *buffers]
    array = (Buffer * len(given))(*(Buffer(each, len(each)) for each in given))
    results: list[bytes] = []
    give = Give(lambda start, length: results.append(ctypes.string_at(start, length)))
    if not entry_point()(array, len(given), give):
        raise Error(results[0].decode())
    return json.loads(results[0]), results[1:]


@cache
def entry_point() -> Any:
    function = ctypes.CDLL(str(extension_path())).psi_cluster_step
    function.argtypes = [ctypes.POINTER(Buffer), ctypes.c_size_t, Give]
    function.restype = ctypes.c_bool
    return function
