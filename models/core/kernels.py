"""The decorators of all numba kernels, and the prefetch instruction.

Each wrapper that numba generates for a kernel is optimized along with it, so the unused ones are left out.
"""

from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic


def kernel(*function_or_signature: Any, **options: Any) -> Any:
    """`njit`, with the compiled code cached on disk and the GIL released."""
    options |= {"cache": True, "nogil": True, "no_cfunc_wrapper": True}
    return njit(*function_or_signature, **options)


def private_kernel(*function_or_signature: Any, **options: Any) -> Any:
    """A `kernel` for the other kernels of its module. It has no entry point: a call from Python crashes."""
    return kernel(*function_or_signature, no_cpython_wrapper=True, **options)


def inline_kernel(function: Any) -> Any:
    """A function that is compiled only as part of the kernels that call it, with their options."""
    return kernel(function, inline="always")


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the CPU cache."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        flags = [ir.IntType(32)(flag) for flag in (1, 3, 1)]  # Write access, all cache levels, data cache.
        function_type = ir.FunctionType(ir.VoidType(), [address.type] + [flag.type for flag in flags])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=function_type), [address, *flags]
        )

    return types.void(array, index), generate_code


prefetch: Any = intrinsic(_prefetch)
