"""An array as converted code holds it: a view of a `Storage`, with NumPy's meaning."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pullback import _convert, _core
from pullback._core import Array
from pullback._traceable import dispatch
from pullback._traceable.state import Run, running
from pullback._traceable.storage import Numbers, Reader, Storage

Step = Callable[[Any], Any]
_INTEGERS = frozenset({int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])})


def address(array: NDArray[Any]) -> int:
    """That of its first element."""
    return array.__array_interface__["data"][0]


class Buffer(_convert.Holder):
    """A mutable array.

    Args:
        storage: The memory.
        steps: The functions that lead from the whole of that to this view.
        skeleton: The same view of an array of bytes that are never read. It has NumPy say where
            the elements lie. It is None if a step is traced, or a size is.
        origin: The address of that array.
    """

    def __init__(
        self,
        storage: Storage,
        steps: tuple[Step, ...] = (),
        skeleton: NDArray[Any] | None = None,
        origin: int = 0,
    ) -> None:
        self.storage, self.steps = storage, steps
        self._skeleton, self._origin = skeleton, origin
        self._first = 0 if skeleton is None else address(skeleton) - origin
        self.dtype = storage.dtype
        if skeleton is not None:
            self.shape = skeleton.shape
        else:
            self.shape = self.held().shape if steps else storage.shape
        self.ndim = len(self.shape)

    @property
    def size(self) -> Any:
        """The number of elements."""
        return math.prod(self.shape)

    def skeleton(self) -> NDArray[Any] | None:
        """See the class."""
        if self._skeleton is None and not self.steps and self.storage.is_fixed:
            self._skeleton = np.empty(self.shape, np.int8)
            self._origin = address(self._skeleton)
        return self._skeleton

    def view(self, step: Step, skeleton: NDArray[Any] | None) -> "Buffer":
        """`step(self)`, which shares its memory."""
        return Buffer(self.storage, (*self.steps, step), skeleton, self._origin)

    def follow(self, whole: Any) -> Any:
        """This view of an array like the storage."""
        for step in self.steps:
            whole = step(whole)
        return whole

    def held(self, read: Reader | None = None) -> Numbers:
        """The numbers, now or as `read` sees the slots. Nothing may write into them."""
        storage, skeleton = self.storage, self._skeleton
        if (run := running.run) is not None and storage.born < run.start:
            run.outside.note_array_read(self)
        if read is not None:
            return self.follow(storage.whole(read))
        if skeleton is not None and 0 < 2 * skeleton.size < storage.assigned_count():
            items = [storage.element(self.offset(index)) for index in np.ndindex(self.shape)]
            make = _core.asarray if any(type(item) is Array for item in items) else np.array
            return make(items, dtype=self.dtype).reshape(self.shape)
        return self.follow(storage.whole())

    def offset(self, key: Any) -> Any:
        """That in the storage, if `key` is plain integers for one element. Otherwise None."""
        index = key if type(key) is tuple else (key,)
        if len(index) != self.ndim or not all(type(i) in _INTEGERS for i in index):
            return None
        if (skeleton := self.skeleton()) is None:
            return None
        skeleton[index]  # For NumPy's own IndexError.
        pairs = zip(index, skeleton.shape, skeleton.strides, strict=True)
        return self._first + sum(int(i) % size * stride for i, size, stride in pairs)

    def store(self, run: Run, key: Any, value: Any) -> None:
        """`self[key] = value`, for numbers, and an index of numbers."""
        storage, is_traced = self.storage, type(value) is Array
        if self._skeleton is not None and not self._skeleton.flags.writeable:
            raise ValueError("assignment destination is read-only")
        run.outside.before_change(run, storage)
        if storage.born < run.start:
            run.outside.note_array_write(self, key)
        if is_traced and value.dtype != self.dtype:
            value = value.astype(self.dtype)
        if np.ndim(value) == 0 and (offset := self.offset(key)) is not None:
            scalar = _core.with_weak(value, False) if is_traced else _cast(value, self.dtype)
            storage.set_element(run, offset, scalar)
            return
        is_plain = not is_traced and self.skeleton() is not None and not has_traced_index(key)
        if is_plain and (plain := storage.plain_to_write(run)) is not None:
            self.follow(plain)[key] = value
            return
        value = value if is_traced else np.asarray(value).astype(self.dtype)
        update = lambda: self._updated(key, value)
        active = run.active if has_traced_index(key) else True
        storage.replace(
            run,
            update()
            if isinstance(active, bool)
            else _core.call_when(active, lambda: [update()])[0],
        )

    def _updated(self, key: Any, value: Numbers) -> Array:
        storage = self.storage
        is_all = key is Ellipsis or (type(key) is slice and key == slice(None))
        if not self.steps and is_all:
            return _core.broadcast_to(_fitted(value, self.ndim), self.shape)
        whole = _core.asarray(storage.whole())
        if not self.steps:
            return whole.at[key].set(value)
        count = np.arange if self._skeleton is not None else _core.arange
        offsets = self.follow(count(math.prod(storage.shape)).reshape(storage.shape))
        offsets = _core.asarray(offsets)[key] if has_traced_index(key) else offsets[key]
        return whole.ravel().at[offsets].set(_fitted(value, offsets.ndim)).reshape(storage.shape)

    # The rest serves code that has not been converted.

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.held(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return dispatch.from_outside("call", function, *args, **kwargs)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return dispatch.from_outside("call", function, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return dispatch.from_outside("attribute", self, name)

    def __getitem__(self, key: Any) -> Any:
        return dispatch.from_outside("item", self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        dispatch.from_outside("set_item", value, self, key)

    def __len__(self) -> int:
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __complex__(self) -> complex:
        return complex(self.held())

    def __float__(self) -> float:
        return float(self.held())

    def __index__(self) -> int:
        return operator.index(self.held())  # type: ignore[arg-type, unused-ignore]

    def __bool__(self) -> bool:
        return bool(self.held())

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, _: Any) -> Any:
        return self.copy()

    def __repr__(self) -> str:
        return repr(self.held())


dispatch.define_operators(Buffer, in_place=True)


def has_traced_index(key: Any) -> bool:
    """Whether an index, or a bound of one of its slices, is one of our arrays."""
    if type(key) is slice:
        key = (key.start, key.stop, key.step)
    return any(map(has_traced_index, key)) if type(key) in (tuple, list) else type(key) is Array


def _cast(value: Any, dtype: np.dtype[Any]) -> Any:
    box = np.empty(1, dtype)
    box[0] = value
    return box[0]


def _fitted(value: Numbers, ndim: int) -> Numbers:
    """An assignment drops leading axes of size 1."""
    while value.ndim > ndim and type(value.shape[0]) is int and value.shape[0] == 1:
        value = value[0]
    return value
