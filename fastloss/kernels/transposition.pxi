# Between LANES short rows as they lie in memory, and their classes one after another, with a lane for each row.

cdef inline void transpose_fixed(real* rows, real* lanes, Py_ssize_t width, bint into_rows) noexcept nogil:
    """For a constant width up to 4, which the compiler turns into shuffles."""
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


cdef inline void transpose(real* rows, real* lanes, Py_ssize_t width, bint into_rows) noexcept nogil:
    """Wider rows go by strips of four classes, the last of which may overlap the one before."""
    cdef real strip[4 * LANES]
    cdef Py_ssize_t first = 0, j
    if width == 1:
        transpose_fixed(rows, lanes, 1, into_rows)
    elif width == 2:
        transpose_fixed(rows, lanes, 2, into_rows)
    elif width == 3:
        transpose_fixed(rows, lanes, 3, into_rows)
    else:
        while first < width:
            first = min(first, width - 4)
            if into_rows:
                transpose_fixed(strip, lanes + first * LANES, 4, True)
                for j in range(LANES):
                    memcpy(rows + j * width + first, strip + 4 * j, 4 * sizeof(real))
            else:
                for j in range(LANES):
                    memcpy(strip + 4 * j, rows + j * width + first, 4 * sizeof(real))
                transpose_fixed(strip, lanes + first * LANES, 4, False)
            first += 4


cdef void rows_to_lanes(const real* rows, real* lanes, Py_ssize_t width) noexcept nogil:
    transpose(<real*>rows, lanes, width, False)


cdef void lanes_to_rows(const real* lanes, real* rows, Py_ssize_t width) noexcept nogil:
    transpose(rows, <real*>lanes, width, True)
