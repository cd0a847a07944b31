# Numbers group keys: the compiled counterpart of backends/moments_keys.py.
#
# PyArrow's dictionary_encode runs on one thread, starts afresh on each batch, and alone takes longer than all the
# rest of a grouped evaluation. This index lasts from batch to batch, and threads share the search for known keys.

from cpython.bytes cimport PyBytes_FromStringAndSize

import os

import numpy

cdef enum:
    INLINE_KEY = 16  # A key of up to this many bytes lives in its slot.
    KEY_BATCH = 64  # Keys whose slots are fetched together.
    CACHED_KEYS = 4096  # With fewer keys than this the slots stay in cache, and fetching them early only costs.
    KEY_CHUNK = 8192  # Keys that a thread takes at a time.
    KEY_ROUND = 262144  # The most keys searched for before the new ones among them are added.
    SPARSE_SLOTS = 65536  # A table up to this size is kept nearly empty, so that the first probe nearly always hits.

cdef enum:
    KEY_UNKNOWN = -1
    KEY_WANTED = -2

cdef enum:
    ALL_KNOWN = 0
    SOME_WANTED = 1
    OUT_OF_RANGE = 2

cdef enum KeyForm:
    FIXED_KEYS
    SPANS_32
    SPANS_64
    STRING_VIEWS

cdef struct KeySource:
    KeyForm form
    const uint8_t* data
    int64_t size  # Of data.
    int64_t width  # Of a fixed key.
    const void* starts
    const void* stops
    const int64_t* buffers  # The address and size of each buffer that views point into.
    int64_t buffer_count

cdef struct KeySlot:
    uint64_t head  # The key's bytes, padded with zeros; for a long key, a hash of them and 0.
    uint64_t tail
    uint32_t length
    int32_t rank  # The id plus one, so that zeroed memory is empty.

cdef struct Key:
    uint64_t head
    uint64_t tail
    int64_t length
    const uint8_t* text
    uint64_t place

cdef struct KeyTable:
    KeySlot* slots
    int shift  # 64 less the number of bits in a place.
    uint64_t mask
    uint64_t seed
    int64_t size
    uint8_t* text  # All keys end to end: key i runs from offsets[i] to offsets[i + 1].
    int64_t* offsets
    int64_t text_capacity

cdef uint8_t KEY_MASKS[2 * INLINE_KEY]
memset(KEY_MASKS, 0xFF, INLINE_KEY)


cdef inline uint64_t word_at(const uint8_t* text) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, text, 8)
    return word


cdef inline uint64_t scramble(uint64_t word) noexcept nogil:
    word *= 0x9E3779B97F4A7C15ULL
    return word ^ (word >> 32)


cdef inline void digest_key(const KeyTable* table, const uint8_t* text, int64_t length, int64_t room,
                            Key* key) noexcept nogil:
    """Fill `key` from `length` bytes of `text`, of which `room` bytes may be read."""
    cdef uint8_t padded[INLINE_KEY]
    cdef uint64_t head, tail = 0
    cdef int64_t word
    if length > INLINE_KEY:
        head = table.seed
        for word in range((length - 1) // 8):
            head = scramble(scramble(head ^ word_at(text + 8 * word)))
        head = scramble(head ^ word_at(text + length - 8))
    elif room >= INLINE_KEY:
        head = word_at(text) & word_at(KEY_MASKS + INLINE_KEY - length)
        tail = word_at(text + 8) & word_at(KEY_MASKS + INLINE_KEY - length + 8)
    else:
        memset(padded, 0, INLINE_KEY)
        memcpy(padded, text, length)
        head, tail = word_at(padded), word_at(padded + 8)
    key.head, key.tail, key.length, key.text = head, tail, length, text
    key.place = (scramble(head + scramble(tail + table.seed)) * table.seed) >> table.shift


cdef inline bint read_key(const KeyTable* table, const KeySource* source, KeyForm form, Py_ssize_t row,
                          Key* key) noexcept nogil:
    """False if the row points outside its buffer."""
    cdef const uint8_t* data = source.data
    cdef int64_t size = source.size, start, stop, buffer
    if form == FIXED_KEYS:
        start = row * source.width
        stop = start + source.width
    elif form == SPANS_32:
        start, stop = (<const int32_t*>source.starts)[row], (<const int32_t*>source.stops)[row]
    elif form == SPANS_64:
        start, stop = (<const int64_t*>source.starts)[row], (<const int64_t*>source.stops)[row]
    else:
        stop = (<const int32_t*>data)[4 * row]
        start = 16 * row + 4
        if stop > 12:
            buffer, start = (<const int32_t*>data)[4 * row + 2], (<const int32_t*>data)[4 * row + 3]
            if <uint64_t>buffer >= <uint64_t>source.buffer_count:
                return False
            data, size = <const uint8_t*><size_t>source.buffers[2 * buffer], source.buffers[2 * buffer + 1]
        stop += start
    if <uint64_t>stop > <uint64_t>size or <uint64_t>start > <uint64_t>stop:
        return False
    digest_key(table, data + start, stop - start, size - start, key)
    return True


cdef inline KeySlot* slot_for(const KeyTable* table, const Key* key) noexcept nogil:
    """The slot that holds `key`, or the empty one where it belongs."""
    cdef uint64_t place = key.place
    cdef KeySlot* slot
    while True:
        slot = table.slots + place
        if ((slot.head ^ key.head) | (slot.tail ^ key.tail) | (slot.length ^ <uint64_t>key.length)) == 0:
            if key.length <= INLINE_KEY or not memcmp(table.text + table.offsets[slot.rank - 1], key.text, key.length):
                return slot
        if slot.rank == 0:
            return slot
        place = (place + 1) & table.mask


cdef inline int find_keys_of_form(const KeyTable* shared, const KeySource* origin, KeyForm form, Py_ssize_t start,
                                  Py_ssize_t stop, int32_t* out) noexcept nogil:
    cdef KeyTable table = shared[0]  # Copies, which the stores to `out` cannot alias.
    cdef KeySource source = origin[0]
    cdef Key keys[KEY_BATCH]
    cdef Py_ssize_t i, count
    cdef Key key
    cdef int32_t found, signs = 0
    if table.size < CACHED_KEYS:
        for i in range(start, stop):
            if not read_key(&table, &source, form, i, &key):
                return OUT_OF_RANGE
            out[i] = found = slot_for(&table, &key).rank - 1
            signs |= found
        start = stop
    while start < stop:
        count = min(<Py_ssize_t>KEY_BATCH, stop - start)
        for i in range(count):
            if not read_key(&table, &source, form, start + i, keys + i):
                return OUT_OF_RANGE
            fetch_early(table.slots + keys[i].place)
        for i in range(count):
            found = slot_for(&table, keys + i).rank - 1
            out[start + i] = found
            signs |= found
        start += count
    return SOME_WANTED if signs < 0 else ALL_KNOWN


cdef int find_keys(const KeyTable* table, const KeySource* source, Py_ssize_t start, Py_ssize_t stop,
                   int32_t* out) noexcept nogil:
    """Write each row's id, or -1. A constant form lets the compiler make one loop for each."""
    if source.form == FIXED_KEYS:
        return find_keys_of_form(table, source, FIXED_KEYS, start, stop, out)
    if source.form == SPANS_32:
        return find_keys_of_form(table, source, SPANS_32, start, stop, out)
    if source.form == SPANS_64:
        return find_keys_of_form(table, source, SPANS_64, start, stop, out)
    return find_keys_of_form(table, source, STRING_VIEWS, start, stop, out)


cdef inline int64_t keys_held(uint64_t slots) noexcept nogil:
    return slots // 16 if slots <= SPARSE_SLOTS else slots // 2


cdef int rebuild_slots(KeyTable* table, int bits, int64_t size) except -1 nogil:
    """Put the first `size` keys in a new table of 2**bits slots. On failure the old table stands."""
    cdef uint64_t count = <uint64_t>1 << bits
    cdef int64_t* offsets = <int64_t*>realloc(table.offsets, (keys_held(count) + 1) * sizeof(int64_t))
    cdef KeySlot* slots = <KeySlot*>calloc(count, sizeof(KeySlot)) if offsets != NULL else NULL
    cdef int64_t i
    cdef Key key
    if offsets != NULL:
        table.offsets = offsets
    if slots == NULL:
        raise MemoryError()
    free(table.slots)
    table.slots, table.shift, table.mask, table.size = slots, 64 - bits, count - 1, size
    offsets[0] = 0
    for i in range(size):
        digest_key(table, table.text + offsets[i], offsets[i + 1] - offsets[i], table.text_capacity - offsets[i], &key)
        while slots[key.place].rank:
            key.place = (key.place + 1) & table.mask
        slots[key.place] = KeySlot(key.head, key.tail, <uint32_t>key.length, <int32_t>i + 1)
    return 0


cdef int32_t insert_key(KeyTable* table, const Key* key) except -1 nogil:
    cdef KeySlot* slot = slot_for(table, key)
    cdef int64_t start = table.offsets[table.size], stop = start + key.length
    cdef uint8_t* text
    if slot.rank:
        return slot.rank - 1
    if key.length >> 31 or table.size >> 30:
        raise ValueError("has too many keys, or one of over 2 GB")
    if stop > table.text_capacity:
        text = <uint8_t*>realloc(table.text, 2 * stop)
        if text == NULL:
            raise MemoryError()
        table.text, table.text_capacity = text, 2 * stop
    memcpy(table.text + start, key.text, key.length)
    table.size += 1
    table.offsets[table.size] = stop
    slot[0] = KeySlot(key.head, key.tail, <uint32_t>key.length, <int32_t>table.size)
    return <int32_t>table.size - 1


cdef int add_new_keys(KeyTable* table, const KeySource* source, Py_ssize_t start, Py_ssize_t stop,
                      int32_t* out) except -1 nogil:
    """Give ids, in row order, to the rows that `find_keys` left at -1."""
    cdef Py_ssize_t row
    cdef Key key
    for row in range(start, stop):
        if out[row] < 0:
            if table.size == keys_held(table.mask + 1):
                rebuild_slots(table, 64 - table.shift + (2 if table.mask < SPARSE_SLOTS else 1), table.size)
            if not read_key(table, source, source.form, row, &key):
                return OUT_OF_RANGE
            out[row] = insert_key(table, &key)
    return ALL_KNOWN


cdef const void* first_byte(array) except? NULL:
    """The address of a contiguous array, which must outlive its use."""
    cdef const uint8_t[::1] memory = array.view(numpy.uint8)
    return &memory[0] if memory.shape[0] else &KEY_MASKS[0]


@cython.final
@cython.auto_pickle(False)
cdef class KeyIndex:
    """An open-addressing hash table that gives each distinct key the next free id."""

    cdef KeyTable table

    def __cinit__(self):
        self.table.seed = int.from_bytes(os.urandom(8), "little") | 1  # No file can be made to collide.
        self.table.text_capacity = 256
        self.table.text = <uint8_t*>calloc(self.table.text_capacity, 1)
        if self.table.text == NULL:
            raise MemoryError()
        rebuild_slots(&self.table, 10, 0)

    def __dealloc__(self):
        free(self.table.slots)
        free(self.table.text)
        free(self.table.offsets)

    def __len__(self):
        return self.table.size

    def add(self, keys, int32_t[::1] out, int threads):
        cdef KeySource source
        cdef Py_ssize_t rows = out.shape[0]
        if isinstance(keys, numpy.ndarray):
            data, given = keys, len(keys)
            source.form, source.width = FIXED_KEYS, keys.itemsize
        elif hasattr(keys, "views"):
            data, given = keys.views.ravel(), len(keys.views)
            buffers = numpy.array([(<size_t>first_byte(part), len(part)) for part in keys.buffers], numpy.int64).ravel()
            source.form, source.buffer_count = STRING_VIEWS, len(keys.buffers)
            source.buffers = <const int64_t*>first_byte(buffers)
        else:
            data, given = keys.data, min(len(keys.starts), len(keys.stops))
            source.form = SPANS_32 if keys.starts.itemsize == 4 else SPANS_64
            source.starts, source.stops = first_byte(keys.starts), first_byte(keys.stops)
        source.data, source.size = <const uint8_t*>first_byte(data), data.nbytes
        if given != rows or (rows and self.number(&source, rows, &out[0], threads) != ALL_KNOWN):
            raise ValueError("has a key that lies outside its buffer")

    cdef int number(self, const KeySource* source, Py_ssize_t rows, int32_t* out, int threads) except -1:
        cdef Py_ssize_t start = 0, stop, chunk, chunks, step = KEY_CHUNK if self.table.size else KEY_BATCH
        cdef KeyTable* table = &self.table
        cdef int status
        with nogil:
            while start < rows:
                stop = min(rows, start + step)
                chunks = (stop - start + KEY_CHUNK - 1) // KEY_CHUNK
                status = ALL_KNOWN
                if threads == 1 or chunks < 3:
                    status = find_keys(table, source, start, stop, out)
                else:
                    for chunk in prange(chunks, num_threads=threads, schedule="guided"):
                        status |= find_keys(
                            table, source, start + chunk * KEY_CHUNK, min(stop, start + (chunk + 1) * KEY_CHUNK), out
                        )
                if status == SOME_WANTED:
                    status = add_new_keys(table, source, start, stop, out)
                    step = min(2 * step, <Py_ssize_t>KEY_ROUND)
                else:
                    step = KEY_ROUND
                if status != ALL_KNOWN:
                    return OUT_OF_RANGE
                start = stop
        return ALL_KNOWN

    def export(self, Py_ssize_t first):
        first = max(0, min(first, self.table.size))
        offsets = numpy.asarray(<int64_t[:self.table.size + 1]>self.table.offsets)[first:]
        cdef int64_t start = self.table.offsets[first], stop = self.table.offsets[self.table.size]
        return PyBytes_FromStringAndSize(<char*>self.table.text + start, stop - start), numpy.diff(offsets)

    def truncate(self, Py_ssize_t size):
        if 0 <= size < self.table.size:
            rebuild_slots(&self.table, 64 - self.table.shift, size)


ctypedef fused key_code:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t


cdef int translate_codes(int32_t* table, uint64_t size, const key_code* codes, Py_ssize_t count,
                         int32_t* out) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint64_t code
    cdef int status = ALL_KNOWN
    for i in range(count):
        code = <uint64_t><int64_t>codes[i]
        if code >= size:
            return OUT_OF_RANGE
        out[i] = table[code]
        if out[i] < 0:
            status = SOME_WANTED
            if out[i] == KEY_UNKNOWN:
                table[code] = KEY_WANTED  # Threads that race here all write the same value.
    return status


cdef int translate_chunk(int32_t* table, uint64_t size, const void* codes, int width, Py_ssize_t start,
                         Py_ssize_t count, int32_t* out) noexcept nogil:
    """`width` is the size of a code, negated if it is signed."""
    if width == -1:
        return translate_codes(table, size, <const int8_t*>codes + start, count, out + start)
    if width == -2:
        return translate_codes(table, size, <const int16_t*>codes + start, count, out + start)
    if width == -4:
        return translate_codes(table, size, <const int32_t*>codes + start, count, out + start)
    if width == 1:
        return translate_codes(table, size, <const uint8_t*>codes + start, count, out + start)
    if width == 2:
        return translate_codes(table, size, <const uint16_t*>codes + start, count, out + start)
    if width == 4:
        return translate_codes(table, size, <const uint32_t*>codes + start, count, out + start)
    return translate_codes(table, size, <const int64_t*>codes + start, count, out + start)


def translate(int32_t[::1] table, codes, int32_t[::1] out, int threads):
    """Set `out` to `table[codes]`, and mark the entries that it found unknown as wanted."""
    cdef const void* first = first_byte(codes)
    cdef int width = -codes.itemsize if codes.dtype.kind == "i" else codes.itemsize
    cdef Py_ssize_t rows = min(len(codes), out.shape[0]), chunk, chunks = (rows + KEY_CHUNK - 1) // KEY_CHUNK
    cdef int status = ALL_KNOWN
    with nogil:
        if threads == 1 or chunks < 8:
            status = translate_chunk(&table[0], table.shape[0], first, width, 0, rows, &out[0])
        else:
            for chunk in prange(chunks, num_threads=threads, schedule="static"):
                status |= translate_chunk(
                    &table[0], table.shape[0], first, width, chunk * KEY_CHUNK,
                    min(<Py_ssize_t>KEY_CHUNK, rows - chunk * KEY_CHUNK), &out[0],
                )
    return min(status, <int>OUT_OF_RANGE)
