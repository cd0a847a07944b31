# Between short rows as they lie in memory, and blocks of LANES rows that hold class after class, a row to a lane.

cdef inline void shuffle(real* rows, real* lanes, Py_ssize_t width, bint into_rows) noexcept nogil:
    """One block, for a constant width up to 4, which the compiler does in registers."""
    cdef real block[4 * LANES]
    cdef Py_ssize_t j, k
    for j in range(LANES):
        for k in range(width):
            if into_rows:
                block[j * width + k] = lanes[k * LANES + j]
            else:
                block[k * LANES + j] = rows[j * width + k]
    for j in range(width * LANES):
        (rows if into_rows else lanes)[j] = block[j]


cdef inline void copy_strips(
    real* rows, real* strips, Py_ssize_t width, Py_ssize_t count, bint into_rows,
) noexcept nogil:
    """A strip has four classes of each row. The last may overlap the one before."""
    cdef Py_ssize_t strip, group, j
    cdef real* row
    for strip in range((width + 3) // 4):
        row = rows + min(4 * strip, width - 4)
        for group in range(count // 8):
            for j in range(8):
                memcpy(row if into_rows else strips, strips if into_rows else row, 4 * sizeof(real))
                row += width
                strips += 4


cdef inline void transpose(
    real* rows, real* lanes, Py_ssize_t width, Py_ssize_t count, real* strips, bint into_rows,
) noexcept nogil:
    """All the strips are copied before any is shuffled, as a wide load would wait for the narrow stores under it."""
    cdef Py_ssize_t block, strip, start
    if width > 4 and not into_rows:
        copy_strips(rows, strips, width, count, False)
    for block in range(count // LANES):
        start = block * LANES * width
        if width == 1:
            shuffle(rows + start, lanes + start, 1, into_rows)
        elif width == 2:
            shuffle(rows + start, lanes + start, 2, into_rows)
        elif width == 3:
            shuffle(rows + start, lanes + start, 3, into_rows)
        else:
            for strip in range((width + 3) // 4):
                shuffle(
                    (rows if width == 4 else strips) + 4 * (strip * count + block * LANES),
                    lanes + start + min(4 * strip, width - 4) * LANES, 4, into_rows,
                )
    if width > 4 and into_rows:
        copy_strips(rows, strips, width, count, True)


cdef void rows_to_lanes(const real* rows, real* lanes, Py_ssize_t width, Py_ssize_t count, real* strips) noexcept nogil:
    """`count` rows, a multiple of LANES. `strips` has room for them with their width rounded up to a multiple of 4."""
    transpose(<real*>rows, lanes, width, count, strips, False)


cdef void lanes_to_rows(const real* lanes, real* rows, Py_ssize_t width, Py_ssize_t count, real* strips) noexcept nogil:
    transpose(rows, <real*>lanes, width, count, strips, True)
