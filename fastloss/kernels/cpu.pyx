"""What this processor and this build can do. It is compiled for the baseline, so it runs anywhere."""

cdef extern from *:
    """
    #if defined(__GNUC__) && defined(__x86_64__)
    #define HAS(feature) __builtin_cpu_supports(feature)
    #elif defined(_M_X64)
    #include <windows.h>
    #define AVX2 IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE)
    #define AVX512 IsProcessorFeaturePresent(PF_AVX512F_INSTRUCTIONS_AVAILABLE)
    #else
    #define HAS(feature) 0
    #endif
    #ifndef AVX2
    #define AVX2 (HAS("avx2") && HAS("fma"))
    #define AVX512 (HAS("avx512f") && HAS("avx512dq") && HAS("avx512bw") && HAS("avx512vl"))
    #endif
    #ifdef _OPENMP
    #include <omp.h>
    #else
    #define omp_get_max_threads() 0
    #endif
    """
    const bint AVX2, AVX512
    int omp_get_max_threads()


def instruction_sets():
    """Those that can run here, the best last."""
    return ["baseline", "avx2", "avx512"][: 1 + AVX2 + (AVX2 and AVX512)]


def openmp_limit():
    """OpenMP's thread count for the calling thread, or 0 in a build without it."""
    return omp_get_max_threads()
