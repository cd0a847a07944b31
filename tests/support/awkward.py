"""The same numbers, stored in every way that NumPy allows."""

import numpy as np

INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
DTYPES = ("bool", *INTEGERS, "float16", "float32", "float64", "longdouble")


def awkward_arrays(array, folder, dtypes=()):
    """Yield (description, array) for each layout of `array`, in its own dtype and each of `dtypes` that holds it.

    Memory maps go in `folder`.
    """
    for dtype in (array.dtype, *dtypes):
        with np.errstate(all="ignore"):
            cast = array.astype(dtype)
        if np.array_equal(cast, array, equal_nan=True):
            for layout, stored in _layouts(cast, folder):
                yield f"{layout} {cast.dtype}", stored


def _layouts(array, folder):
    yield "contiguous", array.copy()
    yield "Fortran", np.asfortranarray(array)
    yield "reversed", np.flip(np.flip(array).copy())
    yield "byte-swapped", array.astype(array.dtype.newbyteorder())
    yield "strided", _within(array, [3 * size for size in array.shape], (slice(1, None, 3),) * array.ndim)
    yield "padded", _within(array, [size + 3 for size in array.shape], (slice(2, -1),) * array.ndim)
    yield "rolled axes", np.moveaxis(np.moveaxis(array, 0, -1).copy(), -1, 0)

    unaligned = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    unaligned[...] = array
    yield "unaligned", unaligned

    records = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype.newbyteorder())])
    records["value"] = array
    yield "byte-swapped field", records["value"]

    frozen = array.copy()
    frozen.flags.writeable = False
    yield "read-only", frozen

    path = folder / f"{len(list(folder.iterdir()))}.npy"
    np.save(path, array)
    yield "memory-mapped", np.load(path, mmap_mode="r")


def _within(array, shape, index):
    """A view into a larger array whose other elements would spoil a result if they were read."""
    surroundings = np.full(shape, np.nan if array.dtype.kind == "f" else 113).astype(array.dtype)
    surroundings[index] = array
    return surroundings[index]
