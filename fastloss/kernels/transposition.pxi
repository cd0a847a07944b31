# Between short rows as they lie in memory, and blocks of LANES rows that hold class after class, a row to a lane.

cdef inline void shuffle(real* rows, real* lanes, Py_ssize_t width, Py_ssize_t pitch, bint into_rows) noexcept nogil:
    """For a constant width up to 4, which the compiler does in registers."""
    cdef real block[4 * LANES]
    cdef Py_ssize_t j, k
    for j in range(LANES):
        for k in range(width):
            if into_rows:
                block[j * width + k] = lanes[k * pitch + j]
            else:
                block[k * LANES + j] = rows[j * width + k]
    for k in range(width):
        for j in range(LANES):
            (rows + k * LANES if into_rows else lanes + k * pitch)[j] = block[k * LANES + j]


cdef inline void shuffle_strip(
    real* rows, real* lanes, Py_ssize_t width, Py_ssize_t pitch, bint into_rows,
) noexcept nogil:
    """A strip has 16 bytes of each row, the piece that vectors are cheapest to build from."""
    cdef real strip[4 * LANES]
    cdef Py_ssize_t classes = 16 // sizeof(real), j, k
    if into_rows:
        shuffle(strip, lanes, classes, pitch, True)
    for j in range(LANES):
        for k in range(classes):
            if into_rows:
                rows[j * width + k] = strip[j * classes + k]
            else:
                strip[j * classes + k] = rows[j * width + k]
    if not into_rows:
        shuffle(strip, lanes, classes, pitch, False)


cdef inline void transpose(
    real* rows, real* lanes, Py_ssize_t width, Py_ssize_t classes, Py_ssize_t pitch, const void* coming, bint into_rows,
) noexcept nogil:
    """The first `classes` of one block: all, or 4 or more. They are `pitch` apart in the lanes."""
    cdef Py_ssize_t abreast = 16 // sizeof(real), strip, first, k
    for k in range(width if coming and width <= 4 else 0):
        fetch_block(coming, k * LANES, sizeof(real))
    if width == 1:
        shuffle(rows, lanes, 1, pitch, into_rows)
    elif width == 2:
        shuffle(rows, lanes, 2, pitch, into_rows)
    elif width == 3:
        shuffle(rows, lanes, 3, pitch, into_rows)
    elif width == 4:
        shuffle(rows, lanes, 4, pitch, into_rows)
    else:
        for strip in range((classes + abreast - 1) // abreast):
            first = min(strip * abreast, classes - abreast)  # The last may overlap the one before.
            for k in range(abreast if coming else 0):
                fetch_block(coming, (first + k) * LANES, sizeof(real))
            shuffle_strip(rows + first, lanes + first * pitch, width, pitch, into_rows)


cdef void rows_to_lanes(
    const real* rows, real* lanes, Py_ssize_t width, Py_ssize_t classes, Py_ssize_t pitch, const void* coming,
) noexcept nogil:
    """Meanwhile it asks for as much memory at `coming`, unless that is NULL."""
    transpose(<real*>rows, lanes, width, classes, pitch, coming, False)


cdef void lanes_to_rows(const real* lanes, real* rows, Py_ssize_t width) noexcept nogil:
    transpose(rows, <real*>lanes, width, width, LANES, NULL, True)


cdef inline bint lies_by_class(const Stream* stream, size_t itemsize) noexcept nogil:
    """Whether it is a matrix of such floats with each class's together, as in Fortran order: lanes already."""
    return (
        holds(stream, itemsize) and stream.ndim == 2 and <size_t>stream.strides[0] == itemsize and not stream.swapped
    )


cdef void copy_classes(
    const Stream* stream, Py_ssize_t start, Py_ssize_t count, real* lanes, bint into_array,
) noexcept nogil:
    """Between `count` rows of a stream that `lies_by_class`, a multiple of LANES, and their blocks."""
    cdef Py_ssize_t width = stream.shape[1], k, block
    cdef char* array
    cdef real* own
    for k in range(width):
        array = stream.data + k * stream.strides[1] + start * sizeof(real)
        for block in range(count // LANES):
            own = lanes + (block * width + k) * LANES
            fetch_block(array, count, sizeof(real))
            if into_array:
                memcpy(array, own, LANES * sizeof(real))
            else:
                memcpy(own, array, LANES * sizeof(real))
            array += LANES * sizeof(real)
