"""A sparse matrix as a tree, and the functions that make one."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NoReturn, Self, overload

import numpy as np

from pullback import _core
from pullback._convert import is_scipy_sparse
from pullback._core import Array
from pullback._errors import InvalidTypeError, located
from pullback._options import to_integer
from pullback._typing import ArrayLike


class Pattern:
    """The engine's pattern as a static field: equal to one with the same positions."""

    __slots__ = ("engine",)

    def __init__(self, engine: _core.SparsePattern) -> None:
        self.engine = engine

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and self.engine.equals(other.engine)

    def __hash__(self) -> int:
        return hash((self.engine.height(), self.engine.width(), self.engine.size()))

    def __repr__(self) -> str:
        return f"<{self.engine.size()} of {self.engine.height()} x {self.engine.width()}>"

    def __reduce__(self) -> tuple[Any, ...]:
        own = self.engine
        return _pattern_at, (own.rows(), own.columns(), (own.height(), own.width()))


def _pattern_at(rows: Array, columns: Array, shape: tuple[int, int]) -> Pattern:
    return matrix(0.0, rows, columns, shape).pattern


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Matrix:
    """A sparse matrix: a fixed pattern, and a value for each of its entries.

    It is a tree whose one leaf is `values`, so transformations take and return it, and a gradient
    in it has its pattern. `matrix` and `asmatrix` make one.

    It has `@` with arrays on either side and with matrices, `+` and `-` with matrices, and `*` and
    `/` by a scalar. A result keeps every entry that its operands' patterns allow, zero or not.

    Attributes:
        values: Row by row, and within a row by column. `rows` and `columns` say where each is.
        pattern: The positions. It is static.
    """

    values: Array
    pattern: Pattern = dataclasses.field(metadata={"static": True})

    __array_ufunc__ = None  # So NumPy's operators, and ours, leave `x @ matrix` to it.

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.pattern.engine.height(), self.pattern.engine.width()

    @property
    def nnz(self) -> int:
        """The number of entries, those whose value is zero included."""
        return self.pattern.engine.size()

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of the values, which are floats or complex numbers."""
        return self.values.dtype

    @property
    def rows(self) -> Array:
        """The row of each value."""
        return self.pattern.engine.rows()

    @property
    def columns(self) -> Array:
        """The column of each value."""
        return self.pattern.engine.columns()

    @property
    def T(self) -> "Matrix":
        """The transpose."""
        return from_engine(to_engine(self).transposed())

    def conj(self) -> Self:
        """The complex conjugate, so that `a.conj().T` is the Hermitian transpose."""
        return dataclasses.replace(self, values=_core.conj(self.values))

    def diagonal(self) -> Array:
        """The main diagonal, with zeros where there is no entry."""
        return to_engine(self).diagonal()

    def todense(self) -> Array:
        """The same matrix as an array."""
        return to_engine(self).todense()

    def to_scipy(self) -> Any:
        """A copy as a `scipy.sparse.csr_array`.

        Raises:
            TraceError: The values are traced.
        """
        from scipy.sparse import csr_array

        values = np.array(to_engine(self).values())
        starts = np.searchsorted(np.asarray(self.rows), np.arange(self.shape[0] + 1))
        return csr_array((values, np.array(self.columns), starts), self.shape)

    def __repr__(self) -> str:
        return f"Matrix(shape={self.shape}, nnz={self.nnz}, values={self.values!r})"

    def __array__(self, *_args: Any, **_kwargs: Any) -> NoReturn:
        message = (
            "A sparse matrix is no array. Use `@` or the functions of `pb.sparse`, or else convert "
            "it with `.todense()`. A SciPy matrix on the left of `@` needs `sparse.asmatrix`."
        )
        raise located(InvalidTypeError, message)

    @overload
    def __matmul__(self, other: "Matrix") -> "Matrix": ...  # type: ignore[overload-overlap]
    @overload
    def __matmul__(self, other: ArrayLike) -> Array: ...
    def __matmul__(self, other: Any) -> Any:
        if is_sparse(other):
            return from_engine(to_engine(self).at_matrix(to_engine(other)))
        return to_engine(self).at_array(other)

    def __rmatmul__(self, other: ArrayLike) -> Any:
        return asmatrix(other) @ self if is_sparse(other) else to_engine(self).after_array(other)

    def __add__(self, other: "Matrix") -> "Matrix":
        return from_engine(to_engine(self).plus(to_engine(_addend(other))))

    __radd__ = __add__

    def __sub__(self, other: "Matrix") -> "Matrix":
        return self + -_addend(other)

    def __rsub__(self, other: "Matrix") -> "Matrix":
        return -self + other

    def __neg__(self) -> "Matrix":
        return self * -1

    def __mul__(self, scalar: ArrayLike) -> "Matrix":
        if isinstance(scalar, Matrix):
            message = "`*` scales a sparse matrix by a scalar. For the product of two, use `@`."
            raise located(InvalidTypeError, message)
        return from_engine(to_engine(self).times(scalar))

    __rmul__ = __mul__

    def __truediv__(self, scalar: ArrayLike) -> "Matrix":
        return from_engine(to_engine(self).over(scalar))


def is_sparse(x: object) -> bool:
    """Whether it is one of our sparse matrices, or one of SciPy's."""
    return isinstance(x, Matrix) or is_scipy_sparse(x)


def _addend(other: Any) -> Matrix:
    if not is_sparse(other):
        message = f"A sparse matrix adds only to another, but got {other!r:.60}. For a multiple of"
        remedy = "the identity use `sparse.eye`, and for a dense sum `.todense()`."
        raise located(InvalidTypeError, f"{message} {remedy}")
    return asmatrix(other)


def to_engine(a: Any) -> _core.SparseMatrix:
    """Of whatever `asmatrix` takes."""
    own = asmatrix(a)
    return _core.SparseMatrix(own.pattern.engine, own.values)


def from_engine(a: _core.SparseMatrix) -> Matrix:
    """The inverse of `to_engine`."""
    return Matrix(a.values(), Pattern(a.pattern()))


def matrix(values: ArrayLike, rows: ArrayLike, columns: ArrayLike, shape: Sequence[int]) -> Matrix:
    """The matrix with `values[k]` at `(rows[k], columns[k])`. Values at one position add.

    Args:
        values: A vector, or one number for all. Integers become float64.
        rows: Integers from 0, in any order. They must not be traced.
        columns: Likewise.
        shape: The numbers of rows and of columns.

    Raises:
        IndexError: A position lies outside the shape.
        ShapeError: The lengths differ.
        TraceError: A position is traced.
    """
    if not isinstance(shape, tuple | list):
        message = f"sparse.matrix: `shape` must be a pair of integers, but is {shape!r:.60}."
        raise located(InvalidTypeError, message)
    sizes = [to_integer("sparse.matrix", "shape", size) for size in shape]
    return from_engine(_core.sparse_matrix(values, rows, columns, sizes))


def asmatrix(a: Any) -> Matrix:
    """A SciPy sparse matrix with its stored entries, or a dense one with those that are not zero.

    A dense matrix that is traced keeps all its elements. A `Matrix` is returned as it is.

    Raises:
        ShapeError: It does not have two axes.
    """
    if isinstance(a, Matrix):
        return a
    if is_scipy_sparse(a) and a.ndim == 2:
        listed = a.tocoo()
        return matrix(listed.data, listed.row, listed.col, listed.shape)
    return from_engine(_core.sparse_asmatrix(a.toarray() if is_scipy_sparse(a) else a))


def eye(n: int) -> Matrix:
    """The identity matrix of `n` rows."""
    return from_engine(_core.sparse_eye(to_integer("sparse.eye", "n", n)))


def diags(values: ArrayLike) -> Matrix:
    """The square matrix with the vector `values` on its diagonal."""
    return from_engine(_core.sparse_diags(values))


def kron(a: Any, b: Any) -> Matrix:
    """The Kronecker product of two matrices, each of which goes through `asmatrix`."""
    return from_engine(to_engine(a).kron(to_engine(b)))
