"""Numba intrinsics: a population count, and a vector of 512 bits that LLVM fits to whatever registers the CPU has."""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic, models, overload, register_model

WORDS = 8
_VECTOR = ir.VectorType(ir.IntType(64), WORDS)
Lowered = tuple[Any, Callable[..., Any]]  # A signature, and what emits the code.


class _Lanes(numba.types.Type):
    pass


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@intrinsic
def count(_typing: Any, word: Any) -> Lowered:
    return numba.int64(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def repeated(_typing: Any, _word: Any) -> Lowered:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WORDS)(None))

    return _LANES(numba.uint64), emit


@intrinsic
def load(_typing: Any, rows: Any, _row: Any) -> Lowered:
    """One row of a contiguous (rows, WORDS) array. Its bounds are not checked."""
    return _LANES(rows, numba.intp), lambda *call: call[1].load(_address(*call), align=8)


@intrinsic
def store(_typing: Any, rows: Any, _row: Any, _value: Any) -> Lowered:
    def emit(*call: Any) -> None:
        call[1].store(call[3][2], _address(*call), align=8)

    return numba.void(rows, numba.intp, _LANES), emit


@intrinsic
def prefetch(_typing: Any, rows: Any, _row: Any) -> Lowered:
    """Start reading a row that will be wanted soon. One that doesn't exist does no harm."""

    def emit(*call: Any) -> None:
        address, flags = _address(*call), [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # To read, to keep, and data.
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        call[1].call(call[1].module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [address, *flags])

    return numba.void(rows, numba.intp), emit


@intrinsic
def add_floats(_typing: Any, _first: Any, _second: Any) -> Lowered:
    """Each vector is taken as 16 floats."""

    def emit(_context: Any, builder: Any, _signature: Any, both: Any) -> Any:
        floats = (builder.bitcast(one, ir.VectorType(ir.FloatType(), 2 * WORDS)) for one in both)
        return builder.bitcast(builder.fadd(*floats), _VECTOR)

    return _LANES(_LANES, _LANES), emit


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(start, _VECTOR.as_pointer()), [arguments[1]])


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_typing: Any, _first: Any, _second: Any) -> Lowered:
        return _LANES(_LANES, _LANES), lambda _context, builder, _signature, both: getattr(builder, instruction)(*both)

    overload(symbol)(lambda first, second: (lambda first, second: apply(first, second)) if first == _LANES else None)


for _name, _instruction in (("and_", "and_"), ("or_", "or_"), ("xor", "xor"), ("lshift", "shl"), ("rshift", "lshr")):
    _define(getattr(operator, _name), _instruction)
