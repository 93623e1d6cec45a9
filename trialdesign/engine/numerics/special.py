"""SciPy's special functions, callable from kernels.

They are linked by name, because a function pointer held in a kernel would defeat numba's disk cache.
"""

import ctypes
from typing import Any

import llvmlite.binding
import scipy.special
from numba import types
from numba.extending import get_cython_function_address, overload
from scipy.special import cython_special

_signature_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))


def _link(name: str, arguments: int) -> Any:
    wanted = f"double ({'double, ' * arguments}int __pyx_skip_dispatch)".encode()
    exported = next(
        key
        for key, capsule in cython_special.__pyx_capi__.items()
        if key.removeprefix("__pyx_fuse_").lstrip("0123456789_") == name and _signature_of(capsule) == wanted
    )
    symbol = f"trialdesign_{name}"
    llvmlite.binding.add_symbol(symbol, get_cython_function_address(cython_special.__name__, exported))
    external = types.ExternalFunction(symbol, types.float64(*[types.float64] * arguments, types.intc))

    def function(*values: float) -> float:
        return float(getattr(scipy.special, name)(*values))

    def call(*values: float) -> float:
        return external(*(*values, 0))

    overload(function, strict=False, jit_options={"_nrt": False, "forceinline": True})(lambda *values: call)
    return function


normal_cdf = _link("ndtr", 1)
normal_quantile = _link("ndtri", 1)
student_cdf = _link("stdtr", 2)  # (df, t)
poisson_cdf = _link("pdtr", 2)  # (count, mean)
gamma_tail = _link("gammaincc", 2)  # (shape, point)
digamma = _link("psi", 1)
