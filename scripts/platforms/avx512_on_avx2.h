/* Put before the AVX2 kernels, this makes them the AVX-512 VNNI ones, with each 512-bit intrinsic
   spelt out by lanes. That tests the code for eight lanes on a CPU that lacks the instructions. */
#ifdef __AVX2__
#define _GNU_SOURCE 1
#include <immintrin.h>
#include <stdint.h>
#include <string.h>
#define __AVX512F__ 1
#define __AVX512VNNI__ 1

#define BY_LANES(type, lane) \
    type r; \
    for (unsigned i = 0; i < sizeof r / sizeof r[0]; i++) r[i] = (lane); \
    return r
#define SPELT static inline __attribute__((always_inline))

/* The operations that doubles and floats share. */
#define SPELL(s, V, T, fma) \
    SPELT V min_##s(V a, V b) { BY_LANES(V, a[i] < b[i] ? a[i] : b[i]); } \
    SPELT V max_##s(V a, V b) { BY_LANES(V, a[i] > b[i] ? a[i] : b[i]); } \
    SPELT V fmadd_##s(V a, V b, V c) { BY_LANES(V, fma(a[i], b[i], c[i])); } \
    SPELT V blend_##s(unsigned k, V a, V b) { BY_LANES(V, k >> i & 1 ? b[i] : a[i]); } \
    SPELT unsigned compare_##s(V a, V b, int test) { \
        unsigned k = 0; \
        if (test != _CMP_LT_OQ && test != _CMP_EQ_OQ) __builtin_trap(); \
        for (unsigned i = 0; i < sizeof a / sizeof(T); i++) \
            k |= (unsigned)(test == _CMP_LT_OQ ? a[i] < b[i] : a[i] == b[i]) << i; \
        return k; \
    } \
    SPELT V masked_load_##s(unsigned k, const void *from) { \
        T lanes[sizeof(V) / sizeof(T)] = {0}; \
        for (unsigned i = 0; i < sizeof(V) / sizeof(T); i++) \
            if (k >> i & 1) memcpy(lanes + i, (const char *)from + i * sizeof(T), sizeof(T)); \
        BY_LANES(V, lanes[i]); \
    } \
    SPELT void masked_store_##s(T *to, unsigned k, V v) { \
        for (unsigned i = 0; i < sizeof v / sizeof(T); i++) if (k >> i & 1) to[i] = v[i]; \
    }
SPELL(pd, __m512d, double, __builtin_fma)
SPELL(ps, __m512, float, __builtin_fmaf)

SPELT __m512d roots(__m512d a) { BY_LANES(__m512d, __builtin_sqrt(a[i])); }
SPELT __m512 with_half(__m512 a, __m256 b, unsigned half) {
    BY_LANES(__m512, i / 8 == half ? b[i % 8] : a[i]);
}
SPELT __v16su pair_products(__v32hi a, __v32hi b) {
    BY_LANES(__v16su, (uint32_t)(a[2 * i] * b[2 * i]) + (uint32_t)(a[2 * i + 1] * b[2 * i + 1]));
}

#undef _mm512_cmp_pd_mask
#undef _mm512_cmp_ps_mask
#undef _mm512_insertf32x8
#define _mm512_castps256_ps512(a) with_half((__m512){0}, a, 0)
#define _mm512_cmp_pd_mask compare_pd
#define _mm512_cmp_ps_mask compare_ps
#define _mm512_cvtpd_ps(a) __builtin_convertvector(a, __m256)
#define _mm512_cvtps_pd(a) __builtin_convertvector(a, __m512d)
#define _mm512_dpwssd_epi32(sum, a, b) ((__v16su)(sum) + pair_products((__v32hi)(a), (__v32hi)(b)))
#define _mm512_fmadd_pd fmadd_pd
#define _mm512_fmadd_ps fmadd_ps
#define _mm512_insertf32x8 with_half
#define _mm512_mask_blend_pd blend_pd
#define _mm512_mask_blend_ps blend_ps
#define _mm512_mask_storeu_pd masked_store_pd
#define _mm512_mask_storeu_ps masked_store_ps
#define _mm512_maskz_loadu_pd masked_load_pd
#define _mm512_max_pd max_pd
#define _mm512_max_ps max_ps
#define _mm512_min_pd min_pd
#define _mm512_min_ps min_ps
#define _mm512_sqrt_pd roots
#endif
