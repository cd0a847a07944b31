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
    real* rows, real* lanes, Py_ssize_t width, Py_ssize_t classes, Py_ssize_t pitch, bint into_rows,
) noexcept nogil:
    """The first `classes` of one block: all, or 4 or more. They are `pitch` apart in the lanes."""
    cdef Py_ssize_t abreast = 16 // sizeof(real), strip, first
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
            shuffle_strip(rows + first, lanes + first * pitch, width, pitch, into_rows)


cdef void rows_to_lanes(
    const real* rows, real* lanes, Py_ssize_t width, Py_ssize_t classes, Py_ssize_t pitch,
) noexcept nogil:
    transpose(<real*>rows, lanes, width, classes, pitch, False)


cdef void lanes_to_rows(const real* lanes, real* rows, Py_ssize_t width) noexcept nogil:
    transpose(rows, <real*>lanes, width, width, LANES, True)
