"""Which instruction sets were built, and which this processor runs."""

cdef extern from *:
    """
    #ifdef __x86_64__
    #define ADL_HAS(feature) (__builtin_cpu_supports(feature) != 0)
    #else
    #define ADL_HAS(feature) 0
    #endif
    #define ADL_AVX2 (ADL_HAS("avx2") && ADL_HAS("fma"))
    #define ADL_AVX512 (ADL_HAS("avx512f") && ADL_HAS("avx512dq") && ADL_HAS("avx512vl"))
    """
    const char* ADL_BUILT
    bint ADL_AVX2
    bint ADL_AVX512


def usable_instruction_sets():
    """Names of the builds that run here, fastest first."""
    runs = {"avx512": ADL_AVX512, "avx2": ADL_AVX2, "baseline": True}
    return [name for name in runs if runs[name] and name in ADL_BUILT.decode().split()]
