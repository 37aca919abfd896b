"""SciPy's sparse matrices, where they meet traced values: their operators and methods."""

import dataclasses
import operator
import sys
from typing import Any, Self

import pullback as pb
from pullback._convert import is_scipy_sparse
from pullback._core import Array
from pullback._counterparts._registry import Function, named, register_methods, require
from pullback.interpolate._fields import static
from pullback.sparse._matrix import Matrix, is_sparse


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SciPyMatrix(Matrix):
    """A `Matrix` whose operators and methods mean what SciPy's do.

    Attributes:
        is_spmatrix: Whether `*` is a matrix product, as for `csr_matrix` but not `csr_array`.
    """

    is_spmatrix: bool = static(False)

    def _like(self, result: Any) -> Any:
        return adopt(result, self.is_spmatrix) if isinstance(result, Matrix) else result

    @property
    def T(self) -> Self:
        """The transpose."""
        return self._like(super().T)

    def transpose(self) -> Self:
        """The transpose."""
        return self.T

    def conjugate(self, copy: bool = True) -> Self:
        """The complex conjugate."""
        return self.conj()

    def toarray(self) -> Array:
        """The same matrix as an array."""
        return super().todense()

    def todense(self) -> Array:
        """`toarray`, unless SciPy would give an `np.matrix`, whose operators differ."""
        _require(not self.is_spmatrix, "for `todense`, which gives an `np.matrix`. Use `toarray`")
        return self.toarray()

    def tocsr(self, copy: bool = False) -> Self:
        """Itself, since it has one format and never changes."""
        return self

    tocsc = tocoo = copy = tocsr

    def dot(self, other: Any) -> Any:
        """The product with a matrix, a vector or a number."""
        return self.multiply(other) if _is_scalar(other) else self @ other

    def multiply(self, other: Any) -> Self:
        """The elementwise product with a number or an array."""
        _require(not is_sparse(other), "for an elementwise product of two sparse matrices")
        if pb.ndim(other) > 0:
            factors = pb.atleast_2d(other)
            pb.broadcast_to(factors, self.shape)  # It checks the shape.
            places = zip((self.rows, self.columns), factors.shape, strict=True)
            other = factors[tuple(at % size for at, size in places)]
        return dataclasses.replace(self, values=self.values * other)

    def __matmul__(self, other: Any) -> Any:
        return self._like(super().__matmul__(other))

    def __rmatmul__(self, other: Any) -> Any:
        return operand(other) @ self if is_scipy_sparse(other) else super().__rmatmul__(other)

    def __mul__(self, other: Any) -> Any:
        return self.dot(other) if self.is_spmatrix else self.multiply(other)

    def __rmul__(self, other: Any) -> Any:
        if is_scipy_sparse(other):
            return operand(other) * self
        is_product = self.is_spmatrix and not _is_scalar(other)
        return self.__rmatmul__(other) if is_product else self.multiply(other)

    def __truediv__(self, scalar: Any) -> Self:
        _require(_is_scalar(scalar), "for a division by an array")
        return dataclasses.replace(self, values=self.values / scalar)

    def __add__(self, other: Any) -> Any:
        if is_sparse(other):
            return self._like(super().__add__(other))
        if isinstance(other, int | float) and other == 0:  # Where `sum` starts.
            return self
        _require(not _is_scalar(other), "for the sum with a number")
        _require(not self.is_spmatrix, "for the sum with an array, which gives an `np.matrix`")
        return self.toarray() + other

    def __radd__(self, other: Any) -> Any:
        return operand(other) + self if is_scipy_sparse(other) else self + other

    def __sub__(self, other: Any) -> Any:
        return self + (-other if is_sparse(other) else pb.negative(other))

    def __rsub__(self, other: Any) -> Any:
        return (-self).__radd__(other)


_require = named("scipy.sparse", require)


def _is_scalar(x: Any) -> bool:
    return not is_sparse(x) and pb.ndim(x) == 0


def is_spmatrix(x: Any) -> bool:
    """Whether it is of SciPy's older family of sparse matrices, or stands for one."""
    if isinstance(x, SciPyMatrix):
        return x.is_spmatrix
    return is_scipy_sparse(x) and isinstance(x, sys.modules["scipy.sparse"].spmatrix)


def adopt(matrix: Matrix, is_spmatrix: bool) -> SciPyMatrix:
    """The same matrix, with SciPy's operators."""
    return SciPyMatrix(matrix.values, matrix.pattern, is_spmatrix)


def operand(x: Any) -> Any:
    """`x`, or for one of SciPy's sparse matrices a `sparse.Matrix` that behaves as it does."""
    return adopt(pb.sparse.asmatrix(x), is_spmatrix(x)) if is_scipy_sparse(x) else x


# SciPy's operators in place give what the plain ones do.
_IN_PLACE = {
    getattr(operator, f"i{name}"): getattr(operator, name)
    for name in ("add", "matmul", "mul", "sub", "truediv")
}


def operate(op: Function, a: Any, b: Any) -> Any:
    """`op(a, b)` as SciPy means it, for a binary operator with a sparse matrix on one side."""
    op = _IN_PLACE.get(op, op)
    is_known = op in _IN_PLACE.values() and not (op is operator.truediv and is_sparse(b))
    _require(is_known, f"for this use of the operator `{op.__name__}`")
    return op(operand(a), operand(b))


for _family in ("sparray", "spmatrix"):
    register_methods(
        "scipy.sparse",
        _family,
        dot=lambda self, other: operand(self).dot(other),
        multiply=lambda self, other: operand(self).multiply(other),
    )
