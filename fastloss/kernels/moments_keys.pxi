# Numbers group keys: the compiled counterpart of backends/moments_keys.py.
#
# PyArrow's dictionary_encode runs on one thread, starts afresh on each batch, and alone takes longer than all the
# rest of a grouped evaluation. This index lasts from batch to batch, and threads share the search for known keys.

from cpython.bytes cimport PyBytes_FromStringAndSize

import os

import numpy

cdef enum:
    SHORT_KEY = 15  # A key of up to this many bytes is its own digest.
    KEY_BATCH = 256  # Keys that take each step of a search together, so that their cache misses overlap.
    KEY_CHUNK = 8192  # Keys that a thread takes at a time.
    KEYS_AHEAD = 4096  # How many bytes early keys are fetched.
    SPARSE_BITS = 16  # A table with places this short is kept nearly empty, so that the first probe nearly always hits.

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

ctypedef fused key_offset:
    int32_t
    int64_t

cdef struct KeySource:
    KeyForm form
    const uint8_t* data
    int64_t size  # Of data.
    int64_t width  # Of a fixed key.
    const void* starts
    const void* stops
    const int64_t* buffers  # The address and size of each buffer that views point into.
    int64_t buffer_count

cdef struct Key:
    const uint8_t* text  # NULL if the row points outside its buffer.
    int64_t length
    int64_t room  # Bytes that may be read from `text` on.

cdef struct Digest:  # A short key's bytes, padded with zeros, and its length; or a long key's hash, and LONG_KEY.
    uint64_t head
    uint64_t tail

cdef struct KeyTable:
    int32_t* slots  # A key's id, or KEY_UNKNOWN.
    Digest* digests  # By id. The entry before the first, which an empty slot leads to, matches no short key.
    uint8_t* text  # All keys end to end: key i runs from offsets[i] to offsets[i + 1].
    int64_t* offsets
    int bits  # In a slot's place.
    uint64_t seed

cdef uint64_t LONG_KEY = ~(<uint64_t>0)
# For each length of a short key: which bytes of a digest are the key's, and the digest's last byte.
cdef Digest KEY_BYTES[SHORT_KEY + 1]
cdef uint64_t KEY_LENGTHS[SHORT_KEY + 1]
cdef uint8_t key_length
for key_length in range(SHORT_KEY + 1):
    memset(KEY_BYTES + key_length, 0xFF, key_length)
    (<uint8_t*>(KEY_LENGTHS + key_length))[7] = key_length


cdef inline uint64_t word_at(const uint8_t* text) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, text, 8)
    return word


cdef inline uint64_t scramble(uint64_t word, uint64_t seed) noexcept nogil:
    return (word ^ (word >> 32)) * seed


cdef inline uint32_t place_of(uint64_t head, uint64_t tail, uint64_t seed, int bits) noexcept nogil:
    return <uint32_t>(scramble(head + tail * seed, seed) >> (64 - bits))


cdef inline Digest short_digest(const uint8_t* text, int64_t length) noexcept nogil:
    """Reads 16 bytes."""
    return Digest(
        word_at(text) & KEY_BYTES[length].head, word_at(text + 8) & KEY_BYTES[length].tail | KEY_LENGTHS[length]
    )


cdef Digest slow_digest(const uint8_t* text, int64_t length, uint64_t seed) noexcept nogil:
    cdef uint8_t padded[SHORT_KEY + 1]
    cdef uint64_t state = seed * length
    cdef int64_t word
    if length <= SHORT_KEY:
        memset(padded, 0, SHORT_KEY + 1)
        memcpy(padded, text, length)
        return short_digest(padded, length)
    for word in range((length - 1) // 8):
        state = scramble(state + scramble(word_at(text + 8 * word), seed), seed)
    return Digest(state + scramble(word_at(text + length - 8), seed), LONG_KEY)


cdef inline Digest digest_of(Key key, uint64_t seed) noexcept nogil:
    if key.length <= SHORT_KEY < key.room:
        return short_digest(key.text, key.length)
    return slow_digest(key.text, key.length, seed)


cdef inline Key key_at(const KeySource* source, KeyForm form, Py_ssize_t row) noexcept nogil:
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
                return Key(NULL, 0, 0)
            data, size = <const uint8_t*><size_t>source.buffers[2 * buffer], source.buffers[2 * buffer + 1]
        stop += start
    if <uint64_t>stop > <uint64_t>size or <uint64_t>start > <uint64_t>stop:
        return Key(NULL, 0, 0)
    return Key(data + start, stop - start, size - start)


cdef inline key_offset unevenness(const key_offset* starts, const key_offset* stops, Py_ssize_t count) noexcept nogil:
    cdef key_offset uneven = 0
    cdef Py_ssize_t i
    for i in range(count * <Py_ssize_t>sizeof(key_offset) // 64):
        fetch_early(<const char*>starts + KEYS_AHEAD + 64 * i)
    for i in range(1, count):
        uneven |= (starts[i] ^ stops[i - 1]) | ((stops[i] - starts[i]) ^ (stops[0] - starts[0]))
    return uneven


cdef inline int64_t even_step(const KeySource* source, KeyForm form, Py_ssize_t row, Py_ssize_t count) noexcept nogil:
    """The bytes from each of these keys to the next if they are short, alike in length and evenly spaced; else 0."""
    cdef Key first = key_at(source, form, row)
    cdef const int32_t* views = <const int32_t*>source.data + 4 * row
    cdef int64_t step = 16 if form == STRING_VIEWS else first.length, uneven = 0
    cdef Py_ssize_t i
    if first.length > (12 if form == STRING_VIEWS else SHORT_KEY) or first.room < (count - 1) * step + 16:
        return 0
    if form == SPANS_32:
        uneven = unevenness(<const int32_t*>source.starts + row, <const int32_t*>source.stops + row, count)
    elif form == SPANS_64:
        uneven = unevenness(<const int64_t*>source.starts + row, <const int64_t*>source.stops + row, count)
    elif form == STRING_VIEWS:
        for i in range(count):
            uneven |= views[4 * i] ^ views[0]
    return 0 if uneven else step


cdef inline bint digest_keys(
    const KeySource* shared, KeyForm form, Py_ssize_t row, Py_ssize_t count, uint64_t seed,
    uint64_t* heads, uint64_t* tails,
) noexcept nogil:
    """False if a row points outside its buffer."""
    cdef KeySource source = shared[0]  # A copy, which the stores cannot alias.
    cdef int64_t step = even_step(&source, form, row, count)
    cdef Key key = key_at(&source, form, row)
    cdef Digest digest, mask
    cdef uint64_t length
    cdef Py_ssize_t i
    if step:
        mask, length = KEY_BYTES[key.length], KEY_LENGTHS[key.length]
        for i in range(count):
            fetch_early(key.text + KEYS_AHEAD)
            heads[i], tails[i] = word_at(key.text) & mask.head, word_at(key.text + 8) & mask.tail | length
            key.text += step
        return True
    for i in range(count):
        key = key_at(&source, form, row + i)
        if not key.text:
            return False
        digest = digest_of(key, seed)
        heads[i], tails[i] = digest.head, digest.tail
    return True


cdef bint digest_batch(
    const KeySource* source, Py_ssize_t row, Py_ssize_t count, uint64_t seed, uint64_t* heads, uint64_t* tails,
) noexcept nogil:
    """A constant form lets the compiler make one loop for each."""
    if source.form == FIXED_KEYS:
        return digest_keys(source, FIXED_KEYS, row, count, seed, heads, tails)
    if source.form == SPANS_32:
        return digest_keys(source, SPANS_32, row, count, seed, heads, tails)
    if source.form == SPANS_64:
        return digest_keys(source, SPANS_64, row, count, seed, heads, tails)
    return digest_keys(source, STRING_VIEWS, row, count, seed, heads, tails)


cdef inline bint differs(const Digest* known, uint64_t head, uint64_t tail) noexcept nogil:
    return ((known.head ^ head) | (known.tail ^ tail)) != 0


cdef inline bint has_text(const KeyTable* table, int32_t known, const KeySource* source, Py_ssize_t row) noexcept nogil:
    cdef Key key = key_at(source, source.form, row)
    cdef int64_t start = table.offsets[known]
    return table.offsets[known + 1] - start == key.length and not memcmp(table.text + start, key.text, key.length)


cdef inline int32_t* slot_for(
    const KeyTable* table, Digest digest, const KeySource* source, Py_ssize_t row,
) noexcept nogil:
    """The slot that holds the row's key, or the empty one where it belongs."""
    cdef uint32_t place = place_of(digest.head, digest.tail, table.seed, table.bits)
    cdef int32_t known
    while True:
        known = table.slots[place]
        if known == KEY_UNKNOWN or (
            not differs(table.digests + known, digest.head, digest.tail)
            and (digest.tail != LONG_KEY or has_text(table, known, source, row))
        ):
            return table.slots + place
        place = (place + 1) & ((<uint32_t>1 << table.bits) - 1)


cdef int find_keys(
    const KeyTable* shared, const KeySource* source, Py_ssize_t start, Py_ssize_t stop, int32_t* out,
) noexcept nogil:
    """Write each row's id, or KEY_UNKNOWN. The keys of a batch probe in step, and a full table costs them no branch."""
    cdef KeyTable table = shared[0]
    cdef uint64_t[KEY_BATCH] heads, tails
    cdef uint32_t[KEY_BATCH] places, searching
    cdef int32_t* ids
    cdef Py_ssize_t count, left, kept, i, j
    cdef uint64_t any_long
    cdef int32_t signs = 0, found
    while start < stop:
        count, ids, left, any_long = min(<Py_ssize_t>KEY_BATCH, stop - start), out + start, 0, 0
        if not digest_batch(source, start, count, table.seed, heads, tails):
            return OUT_OF_RANGE
        for i in range(count):
            places[i] = place_of(heads[i], tails[i], table.seed, table.bits)
            any_long |= tails[i] == LONG_KEY
        if table.bits <= SPARSE_BITS:
            for i in range(count):
                ids[i] = found = table.slots[places[i]]
                if differs(table.digests + found, heads[i], tails[i]):
                    searching[left] = <uint32_t>i
                    left += 1
        else:
            for i in range(count):
                ids[i] = table.slots[places[i]]
            for i in range(count):
                searching[i] = differs(table.digests + ids[i], heads[i], tails[i])
            for i in range(count):
                found, searching[left] = searching[i], <uint32_t>i
                left += found
        while left:
            kept = 0
            for j in range(left):
                i = searching[j]
                places[i] = (places[i] + (ids[i] != KEY_UNKNOWN)) & ((<uint32_t>1 << table.bits) - 1)
                ids[i] = table.slots[places[i]]
            for j in range(left):
                i = searching[kept] = searching[j]
                kept += differs(table.digests + ids[i], heads[i], tails[i]) & (ids[i] != KEY_UNKNOWN)
            left = kept
        for i in range(count if any_long else 0):
            if tails[i] == LONG_KEY and ids[i] != KEY_UNKNOWN and not has_text(&table, ids[i], source, start + i):
                ids[i] = slot_for(&table, Digest(heads[i], tails[i]), source, start + i)[0]
        for i in range(count):
            signs |= ids[i]
        start += count
    return SOME_WANTED if signs < 0 else ALL_KNOWN


cdef int find_on_threads(
    const KeyTable* table, const KeySource* source, Py_ssize_t start, Py_ssize_t stop, int32_t* out, int threads,
) noexcept nogil:
    cdef Py_ssize_t chunks = (stop - start + KEY_CHUNK - 1) // KEY_CHUNK, chunk
    cdef int status = ALL_KNOWN
    if threads == 1 or chunks < 2:
        return find_keys(table, source, start, stop, out)
    for chunk in prange(chunks, num_threads=threads, schedule="guided"):
        status |= find_keys(table, source, start + chunk * KEY_CHUNK, min(stop, start + (chunk + 1) * KEY_CHUNK), out)
    return status


cdef inline void* address_in(array) except? NULL:
    """Of a contiguous array, which must outlive its use."""
    if not cnp.PyArray_IS_C_CONTIGUOUS(<cnp.ndarray?>array):
        raise ValueError("is not contiguous")
    return cnp.PyArray_DATA(array)


cdef cnp.ndarray enlarged(cnp.ndarray array, Py_ssize_t length):
    larger = numpy.empty(length, array.dtype)
    larger[:len(array)] = array[:length]
    return larger


@cython.final
@cython.auto_pickle(False)
cdef class KeyIndex:
    """An open-addressing hash table that gives each distinct key the next free id. See `moments_keys.KeyIndex`."""

    cdef KeyTable table
    cdef Py_ssize_t size, capacity, round_rows
    cdef cnp.ndarray slots, digests, text, offsets  # NumPy asks for huge pages, which make a large table much faster.

    def __cinit__(self):
        self.table.seed = int.from_bytes(os.urandom(8), "little") | 1  # No file can be made to collide.
        self.digests, self.offsets = numpy.full(2, LONG_KEY, numpy.uint64), numpy.zeros(1, numpy.int64)
        self.text = numpy.empty(256, numpy.uint8)
        self.table.text = <uint8_t*>address_in(self.text)
        self.round_rows = KEY_BATCH
        self.rebuild(10, 0)

    def __len__(self):
        return self.size

    cdef int rebuild(self, int bits, Py_ssize_t size) except -1:
        """Put the first `size` keys in a new table of 2**bits slots. On failure the old table stands."""
        cdef Py_ssize_t count = <Py_ssize_t>1 << bits, capacity = count // (64 if bits <= SPARSE_BITS else 4), known
        cdef KeyTable* table = &self.table
        cdef uint32_t place
        self.slots, self.digests, self.offsets = (
            numpy.full(count, KEY_UNKNOWN, numpy.int32),
            enlarged(self.digests, 2 * (capacity + 1)),
            enlarged(self.offsets, capacity + 1),
        )
        table.slots, table.digests = <int32_t*>address_in(self.slots), <Digest*>address_in(self.digests) + 1
        table.offsets, table.bits, self.size, self.capacity = <int64_t*>address_in(self.offsets), bits, size, capacity
        for known in range(size):
            place = place_of(table.digests[known].head, table.digests[known].tail, table.seed, bits)
            while table.slots[place] != KEY_UNKNOWN:
                place = (place + 1) & <uint32_t>(count - 1)
            table.slots[place] = <int32_t>known
        return 0

    cdef int32_t insert(self, const KeySource* source, Py_ssize_t row) except -1:
        cdef KeyTable* table = &self.table
        if self.size == self.capacity:
            if table.bits == 31:
                raise ValueError("has too many keys")
            self.rebuild(table.bits + (2 if table.bits < 20 else 1), self.size)
        cdef Key key = key_at(source, source.form, row)
        cdef Digest digest = digest_of(key, table.seed)
        cdef int32_t* slot = slot_for(table, digest, source, row)
        cdef int64_t start = table.offsets[self.size], stop = start + key.length
        if slot[0] == KEY_UNKNOWN:
            if stop > cnp.PyArray_SIZE(self.text):
                self.text = enlarged(self.text, 2 * stop)
                table.text = <uint8_t*>address_in(self.text)
            memcpy(table.text + start, key.text, key.length)
            slot[0], table.digests[self.size], table.offsets[self.size + 1] = <int32_t>self.size, digest, stop
            self.size += 1
        return slot[0]

    def add(self, keys, int32_t[::1] out):
        cdef KeySource source
        if isinstance(keys, numpy.ndarray):
            data, given = keys, len(keys)
            source.form, source.width = FIXED_KEYS, keys.itemsize
        elif hasattr(keys, "views"):
            data, given = keys.views, len(keys.views)
            buffers = numpy.array([(<size_t>address_in(part), len(part)) for part in keys.buffers], numpy.int64)
            source.form, source.buffer_count = STRING_VIEWS, len(keys.buffers)
            source.buffers = <const int64_t*>address_in(buffers)
        else:
            data, given = keys.data, min(len(keys.starts), len(keys.stops))
            source.form = SPANS_32 if keys.starts.itemsize == 4 else SPANS_64
            source.starts, source.stops = address_in(keys.starts), address_in(keys.stops)
        source.data, source.size = <const uint8_t*>address_in(data), data.nbytes
        if given != out.shape[0] or given and self.number(&source, given, &out[0]) == OUT_OF_RANGE:
            raise ValueError("has a key that lies outside its buffer")

    cdef int number(self, const KeySource* source, Py_ssize_t rows, int32_t* out) except -1:
        """In rounds: threads look the keys up, and then the new ones get ids in row order.

        A round is kept short while new keys are common, since each of their rows is then looked up again.
        """
        cdef Py_ssize_t start = 0, stop, row, wanted, longest
        cdef int threads = get_num_threads() if rows > 2 * KEY_CHUNK else 1, status
        while start < rows:
            stop, wanted = min(rows, start + self.round_rows), 0
            with nogil:
                status = find_on_threads(&self.table, source, start, stop, out, threads)
            if status >= OUT_OF_RANGE:
                return OUT_OF_RANGE
            for row in range(start, stop if status == SOME_WANTED else start):
                if out[row] == KEY_UNKNOWN:
                    out[row] = self.insert(source, row)
                    wanted += 1
            longest = KEY_CHUNK * (64 if 64 * wanted < stop - start else 4)
            start, self.round_rows = stop, min(2 * self.round_rows, longest)
        return ALL_KNOWN

    def export(self, Py_ssize_t first):
        first = max(0, min(first, self.size))
        cdef int64_t start = self.table.offsets[first], stop = self.table.offsets[self.size]
        text = PyBytes_FromStringAndSize(<char*>self.table.text + start, stop - start)
        return text, numpy.diff(self.offsets[first:self.size + 1])

    def truncate(self, Py_ssize_t size):
        if 0 <= size < self.size:
            self.rebuild(self.table.bits, size)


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
    cdef int32_t signs = 0
    for i in range(count):
        fetch_early(<const char*>(codes + i) + KEYS_AHEAD)
        code = <uint64_t><int64_t>codes[i]
        if code >= size:
            return OUT_OF_RANGE
        out[i] = table[code]
        signs |= out[i]
    for i in range(count if signs < 0 else 0):
        code = <uint64_t><int64_t>codes[i]  # Another thread may have changed it since.
        if code < size and table[code] == KEY_UNKNOWN:
            table[code] = KEY_WANTED  # Threads that race here all write the same value.
    return SOME_WANTED if signs < 0 else ALL_KNOWN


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


def translate(int32_t[::1] table, codes, int32_t[::1] out):
    """Set `out` to `table[codes]`, and mark the entries that it found unknown as wanted."""
    cdef const void* first = address_in(codes)
    cdef int width = -codes.itemsize if codes.dtype.kind == "i" else codes.itemsize
    cdef Py_ssize_t rows = min(len(codes), out.shape[0]), chunk, chunks = (rows + KEY_CHUNK - 1) // KEY_CHUNK
    cdef int threads = get_num_threads() if chunks >= 8 else 1, status = ALL_KNOWN
    with nogil:
        if threads == 1:
            status = translate_chunk(&table[0], table.shape[0], first, width, 0, rows, &out[0])
        else:
            for chunk in prange(chunks, num_threads=threads, schedule="static"):
                status |= translate_chunk(
                    &table[0], table.shape[0], first, width, chunk * KEY_CHUNK,
                    min(<Py_ssize_t>KEY_CHUNK, rows - chunk * KEY_CHUNK), &out[0],
                )
    return min(status, <int>OUT_OF_RANGE)
