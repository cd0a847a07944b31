# What the kernels need of C.

cimport cython
cimport numpy as cnp
from cython.parallel cimport prange, threadid
from libc.float cimport DBL_MAX, DBL_MIN, FLT_MAX, FLT_MIN
from libc.math cimport INFINITY, NAN, nextafterf
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memcmp, memcpy, memmove, memset

cnp.import_array()

cdef extern from "<math.h>" nogil:
    double c_copysign "copysign"(double, double)
    double c_fabs "fabs"(double)
    double c_fma "fma"(double, double, double)
    double c_sqrt "sqrt"(double)
    float copysignf(float, float)
    float fabsf(float)
    float fmaf(float, float, float)
    float sqrtf(float)
    bint isunordered(...)  # Whether either of two numbers is NaN.

cdef extern from "<fenv.h>" nogil:
    const int FE_OVERFLOW, FE_UNDERFLOW
    int feclearexcept(int)
    int fetestexcept(int)

cdef extern from * nogil:
    """
    #if defined(__AVX2__) || defined(__FMA__) || defined(__aarch64__) || defined(_M_ARM64)
    #define HAS_FMA 1
    #else
    #define HAS_FMA 0
    #endif
    #if defined(__AVX512F__)
    #include <immintrin.h>
    #define WIDENED 16
    #define widen_bytes(from, to) _mm512_storeu_si512(to, _mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i*)(from))))
    #define widen_halves(from, to) _mm512_storeu_ps(to, _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i*)(from))))
    #elif defined(__AVX2__)
    #include <immintrin.h>
    #define WIDENED 8
    #define widen_bytes(from, to) \
        _mm256_storeu_si256((__m256i*)(to), _mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i*)(from))))
    #define widen_halves(from, to) _mm256_storeu_ps(to, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i*)(from))))
    #else
    #define WIDENED 0
    #define widen_bytes(from, to) ((void)0)
    #define widen_halves(from, to) ((void)0)
    #endif
    #ifdef _OPENMP
    #include <omp.h>
    #else
    #define omp_get_wtime() 0.0
    #endif
    #if defined(__GNUC__)
    #define fetch_early(address) __builtin_prefetch(address)
    #define is_constant(x) __builtin_constant_p(x)
    #else
    #define fetch_early(address) ((void)0)
    #define is_constant(x) 0
    #endif
    """
    const bint HAS_FMA
    const int WIDENED  # How many numbers each of the next two converts at once, which compilers do not find alone.
    void widen_bytes(const int8_t* bytes, int32_t* integers)
    void widen_halves(const uint16_t* halves, float* floats)
    double omp_get_wtime()
    void fetch_early(const void* address)
    bint is_constant(...)

ctypedef fused real:
    float
    double

cdef enum:
    LANES = 32  # Independent sums. With these a loop vectorises as it stands, and no compiler reorders an addition.
    TILE = 1024  # Elements computed at a time, so that all their buffers stay in the first cache.


cdef inline bint left_range() noexcept nogil:
    """Whether arithmetic on this thread has overflowed or underflowed since the last time of asking."""
    if not fetestexcept(FE_OVERFLOW | FE_UNDERFLOW):
        return False
    feclearexcept(FE_OVERFLOW | FE_UNDERFLOW)
    return True
