# An array of any dtype and layout, seen as one line of numbers in the order in which a task walks it.

cdef enum:
    MOST_AXES = 64
    ROOM = TILE + LANES  # The most numbers converted at a time.

cdef struct Stream:
    char* data
    char kind  # NumPy's letter, with V for bfloat16.
    int itemsize
    bint swapped
    bint readable  # Its last axis is a C array of native, aligned numbers.
    int ndim  # At least 1, once axes that follow on in memory are joined.
    Py_ssize_t shape[MOST_AXES]
    Py_ssize_t strides[MOST_AXES]

ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused number:
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t
    float
    double


cdef void open_stream(Stream* stream, cnp.ndarray array, const int* order, int ordered) noexcept:
    """Walk the first `ordered` axes in the order given, slowest first, and then the rest."""
    cdef int at, axis, ndim = 0
    cdef Py_ssize_t length, stride
    stream.data, stream.kind = <char*>cnp.PyArray_DATA(array), (<cnp.dtype>cnp.PyArray_DESCR(array)).kind
    stream.itemsize, stream.swapped = <int>cnp.PyArray_ITEMSIZE(array), cnp.PyArray_ISBYTESWAPPED(array)
    stream.shape[0], stream.strides[0] = 1, stream.itemsize
    for at in range(cnp.PyArray_NDIM(array)):
        axis = order[at] if at < ordered else at
        length, stride = cnp.PyArray_DIM(array, axis), cnp.PyArray_STRIDE(array, axis)
        if length == 1:
            continue
        if ndim and stream.strides[ndim - 1] == length * stride:
            ndim -= 1
            length *= stream.shape[ndim]
        stream.shape[ndim], stream.strides[ndim] = length, stride
        ndim += 1
    stream.ndim = max(1, ndim)
    stream.readable = stream.strides[stream.ndim - 1] == stream.itemsize and not stream.swapped
    stream.readable &= cnp.PyArray_ISALIGNED(array) and <size_t>stream.data & (stream.itemsize - 1) == 0


cdef inline bint holds(const Stream* stream, size_t itemsize) noexcept nogil:
    """Whether its numbers are floats of this size."""
    return stream.kind == c'f' and <size_t>stream.itemsize == itemsize


cdef inline bint is_one_line(const Stream* stream, bint narrow) noexcept nogil:
    """Whether a loop in this precision can take it all as it lies."""
    return holds(stream, 4 if narrow else 8) and stream.readable and stream.ndim == 1


cdef inline char* locate(const Stream* stream, Py_ssize_t position) noexcept nogil:
    cdef char* address = stream.data
    cdef int axis
    for axis in range(stream.ndim - 1, 0, -1):
        address += position % stream.shape[axis] * stream.strides[axis]
        position //= stream.shape[axis]
    return address + position * stream.strides[0]


cdef inline const void* address_near(const Stream* stream, Py_ssize_t position) noexcept nogil:
    """For fetching early, which may go past the end. Any other layout than a line gives memory that is at hand."""
    return <const void*>(<size_t>stream.data + (position * stream.strides[0] if stream.ndim == 1 else 0))


cdef inline char* in_place(const Stream* stream, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    """The address of these numbers if they lie side by side, and otherwise NULL."""
    cdef Py_ssize_t length = stream.shape[stream.ndim - 1]
    if stream.readable and (stream.ndim == 1 or start % length + count <= length):
        return locate(stream, start)
    return NULL


cdef inline void copy_words(
    char* target, Py_ssize_t target_stride, const char* source, Py_ssize_t stride, Py_ssize_t count, word item,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(&item, source + i * stride, sizeof(word))
        memcpy(target + i * target_stride, &item, sizeof(word))


cdef void copy_line_of(
    char* target, Py_ssize_t target_stride, const char* source, Py_ssize_t stride, Py_ssize_t count, word item,
) noexcept nogil:
    """A constant stride lets the compiler vectorise, so the common ones are spelt out."""
    cdef Py_ssize_t size = sizeof(word), i
    if target_stride != size:
        copy_words(target, target_stride, source, stride, count, item)
    elif stride == size:
        memcpy(target, source, count * size)
    elif stride == 0:
        memcpy(&item, source, size)
        for i in range(count):
            memcpy(target + i * size, &item, size)
    elif stride == 2 * size:
        copy_words(target, size, source, 2 * size, count, item)
    elif stride == 3 * size:
        copy_words(target, size, source, 3 * size, count, item)
    elif stride == 4 * size:
        copy_words(target, size, source, 4 * size, count, item)
    elif stride == -size:
        copy_words(target, size, source, -size, count, item)
    else:
        copy_words(target, size, source, stride, count, item)


cdef inline void copy_line(
    char* array, Py_ssize_t stride, char* buffer, Py_ssize_t step, Py_ssize_t count, int itemsize, bint into_array,
) noexcept nogil:
    if into_array:
        array, stride, buffer, step = buffer, step, array, stride
    if itemsize == 8:
        copy_line_of(buffer, step, array, stride, count, <uint64_t>0)
    elif itemsize == 4:
        copy_line_of(buffer, step, array, stride, count, <uint32_t>0)
    elif itemsize == 2:
        copy_line_of(buffer, step, array, stride, count, <uint16_t>0)
    else:
        copy_line_of(buffer, step, array, stride, count, <uint8_t>0)


cdef inline void repeat_words(
    char* target, const char* source, Py_ssize_t stride, Py_ssize_t rows, Py_ssize_t times, word item,
) noexcept nogil:
    """Each number up to 16 times. A row is filled with 16, and the next row writes over what is too many."""
    cdef Py_ssize_t row, i, safe = max(0, rows - 16 // times)
    for row in range(safe):
        memcpy(&item, source + row * stride, sizeof(word))
        for i in range(16):
            memcpy(target + (row * times + i) * sizeof(word), &item, sizeof(word))
    for row in range(safe, rows):
        copy_line_of(target + row * times * sizeof(word), sizeof(word), source + row * stride, 0, times, item)


cdef inline void repeat_line(char* buffer, Py_ssize_t filled, Py_ssize_t size) noexcept nogil:
    """Fill the buffer with copies of its first bytes."""
    while filled < size:
        memcpy(buffer + filled, buffer, min(filled, size - filled))
        filled *= 2


cdef void transfer(
    const Stream* stream, Py_ssize_t start, Py_ssize_t count, char* buffer, bint into_array,
) noexcept nogil:
    """Copy between an array and a buffer, a rectangle of its last two axes at a time, along the longer side."""
    cdef int last = stream.ndim - 1, size = stream.itemsize
    cdef Py_ssize_t length = stream.shape[last], stride = stream.strides[last], rows, columns, row_stride, i
    cdef char* corner
    while count:
        corner, rows, row_stride = locate(stream, start), 1, 0
        columns = min(count, length - start % length) if last else count
        if last and columns == length:
            rows = min(count // length, stream.shape[last - 1] - start // length % stream.shape[last - 1])
            row_stride = stream.strides[last - 1]
        if rows > 1 and row_stride == 0 and not into_array:  # A value for each column.
            copy_line(corner, stride, buffer, size, columns, size, False)
            repeat_line(buffer, columns * size, rows * columns * size)
        elif columns < min(rows, 16) and stride == 0 and size == 8 and not into_array:  # A weight for each row.
            repeat_words(buffer, corner, row_stride, rows, columns, <uint64_t>0)
        elif columns < min(rows, 16) and stride == 0 and size == 4 and not into_array:
            repeat_words(buffer, corner, row_stride, rows, columns, <uint32_t>0)
        elif columns < min(rows, 16):
            for i in range(columns):
                copy_line(corner + i * stride, row_stride, buffer + i * size, columns * size, rows, size, into_array)
        else:
            for i in range(rows):
                copy_line(corner + i * row_stride, stride, buffer + i * columns * size, size, columns, size, into_array)
        start += rows * columns
        count -= rows * columns
        buffer += rows * columns * size


cdef inline void reverse_each(uint8_t* items, Py_ssize_t count, int size) noexcept nogil:
    cdef uint8_t item[8]
    cdef Py_ssize_t i, j
    for i in range(count):
        for j in range(size):
            item[j] = items[i * size + j]
        for j in range(size):
            items[i * size + j] = item[size - 1 - j]


cdef const char* native_numbers(const Stream* stream, Py_ssize_t start, Py_ssize_t count, char* buffer) noexcept nogil:
    """In place if they can be, and otherwise in `buffer`."""
    cdef const char* found = in_place(stream, start, count)
    if found:
        return found
    transfer(stream, start, count, buffer, False)
    if stream.swapped and stream.itemsize == 8:
        reverse_each(<uint8_t*>buffer, count, 8)
    elif stream.swapped and stream.itemsize == 4:
        reverse_each(<uint8_t*>buffer, count, 4)
    elif stream.swapped:
        reverse_each(<uint8_t*>buffer, count, 2)
    return buffer


cdef inline void convert(const number* source, real* target, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        target[i] = <real>source[i]


cdef inline bint convert_long(const uint64_t* source, bint is_signed, real* target, Py_ssize_t count) noexcept nogil:
    """Return whether float64 holds them all. Small ones take the way of 32 bits, which every instruction set has."""
    cdef uint64_t large = 0, offset = <uint64_t>1 << 30 if is_signed else 0
    cdef Py_ssize_t i
    for i in range(count):
        large |= source[i] + offset
        target[i] = <real><int32_t>source[i]
    if large >> 31 == 0:
        return True
    if is_signed:
        convert(<const int64_t*>source, target, count)
    else:
        convert(source, target, count)
    large, offset = 0, offset << 23
    for i in range(count):
        large |= source[i] + offset
    return large >> (53 + is_signed) == 0


cdef inline float from_float16(uint32_t half) noexcept nogil:
    cdef float size = from_bits(<uint32_t>(((half & 0x7FFF) << 13) + (112 << 23)), <float>0)
    size = where(size < <float>2.0**-14, (size + size) - <float>2.0**-14, size)  # Subnormal: no leading 1.
    size = where(size >= <float>65536, add_bits(size, <float>2.0**-15), size)  # inf or NaN: the largest exponent.
    return copysign(size, from_bits(<uint32_t>(half << 16), size))


cdef bint convert_any(const Stream* stream, const char* source, real* target, Py_ssize_t count) noexcept nogil:
    """Return whether float64 holds them all."""
    cdef int size = stream.itemsize
    cdef bint is_signed = stream.kind == c'i'
    cdef Py_ssize_t done = 0, i
    if stream.kind == c'b':
        for i in range(count):
            target[i] = <real>min((<const uint8_t*>source)[i], <uint8_t>1)
    elif stream.kind == c'V':
        for i in range(count):
            target[i] = from_bits(<uint32_t>(<uint32_t>(<const uint16_t*>source)[i] << 16), <float>0)
    elif holds(stream, 2):
        if real is float:
            while WIDENED and done + WIDENED <= count:
                widen_halves(<const uint16_t*>source + done, target + done)
                done += WIDENED
        for i in range(done, count):
            target[i] = from_float16((<const uint16_t*>source)[i])
    elif holds(stream, 4):
        convert(<const float*>source, target, count)
    elif holds(stream, 8):
        convert(<const double*>source, target, count)
    elif size == 8:
        return convert_long(<const uint64_t*>source, is_signed, target, count)
    elif size == 4 and is_signed:
        convert(<const int32_t*>source, target, count)
    elif size == 4:
        convert(<const uint32_t*>source, target, count)
    elif size == 2 and is_signed:
        convert(<const int16_t*>source, target, count)
    elif size == 2:
        convert(<const uint16_t*>source, target, count)
    elif is_signed:
        convert(<const int8_t*>source, target, count)
    else:
        convert(<const uint8_t*>source, target, count)
    return True


cdef inline real* writable(const Stream* stream, Py_ssize_t start, Py_ssize_t count, real* buffer) noexcept nogil:
    """The array's own memory if values can go straight there, and otherwise `buffer`."""
    cdef char* found = in_place(stream, start, count) if holds(stream, sizeof(real)) else NULL
    return <real*>found if found else buffer


cdef void store(const Stream* stream, Py_ssize_t start, Py_ssize_t count, real* values, char* spare) noexcept nogil:
    """Into a native float32 or float64 array. `spare` has room for the converted values."""
    if holds(stream, sizeof(real)):
        spare = <char*>values
    elif holds(stream, 4):
        convert(values, <float*>spare, count)
    else:
        convert(values, <double*>spare, count)
    transfer(stream, start, count, spare, True)
