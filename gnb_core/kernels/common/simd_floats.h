/* The same register as a `vec`, with twice as many lanes of 32 bits. Follows simd.h. */
#if LANES == 1
#define FLOAT_LANES 1
typedef float floats;
typedef uint32_t ints;
#define where_floats where
#define ints_to_floats(v) ((float)(int32_t)(v))
#define even_floats(a, b) (a)
#define odd_floats(a, b) (b)
#else
#define FLOAT_LANES (2 * LANES)
typedef float floats __attribute__((vector_size(8 * LANES)));
/* The screen's pairs are read from memory that held floats a moment before. */
typedef uint32_t ints __attribute__((vector_size(8 * LANES), may_alias));
typedef int32_t signed_ints __attribute__((vector_size(8 * LANES)));
#define where_floats(test, a, b) ((floats)where(test, a, b))
#define ints_to_floats(v) __builtin_convertvector((signed_ints)(v), floats)
/* The even or odd lanes of a and b in turns: a0 b0 a2 b2 ..., or a1 b1 a3 b3 ... */
#define EVEN_FLOATS(i) 2 * i, 2 * i + FLOAT_LANES
#define ODD_FLOATS(i) 2 * i + 1, 2 * i + 1 + FLOAT_LANES
#define even_floats(a, b) SHUFFLE(ints, a, b, EVEN_FLOATS)
#define odd_floats(a, b) SHUFFLE(ints, a, b, ODD_FLOATS)
#endif

static inline floats splat_floats(float x) { floats zero = {0}; return x - zero; }
static inline ints splat_ints(uint32_t x) { ints zero = {0}; return x + zero; }
static inline ints float_bits(floats v) { ints b; memcpy(&b, &v, sizeof b); return b; }
static inline floats from_float_bits(ints b) { floats v; memcpy(&v, &b, sizeof v); return v; }

/* These do as their namesakes in simd.h. */
#if LANES == 8
#define lanes_less_floats(a, b) _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ)
#define if_less_floats(a, b, yes, no) _mm512_mask_blend_ps(lanes_less_floats(a, b), no, yes)
#define store_first_floats(to, v, n) _mm512_mask_storeu_ps(to, (1u << (n)) - 1, v)
#else
static inline floats if_less_floats(floats a, floats b, floats yes, floats no) {
    return where_floats(a < b, yes, no);
}
static inline unsigned lanes_less_floats(floats a, floats b) {
#ifdef X86
    return X86_FLOATS(movemask)((floats)(a < b));
#else
    unsigned found = 0;
    for (int i = 0; i < FLOAT_LANES; i++) found |= (unsigned)(LANE(a) < LANE(b)) << i;
    return found;
#endif
}
static inline void store_first_floats(float *to, floats v, ptrdiff_t n) {
    if (n == FLOAT_LANES) { memcpy(to, &v, sizeof v); return; }
    for (int i = 0; i < FLOAT_LANES - 1; i++) if (i < n) to[i] = LANE(v);
}
#endif

#ifdef X86
#define minimum_floats X86_FLOATS(min)
#define maximum_floats X86_FLOATS(max)
#else
static inline floats minimum_floats(floats a, floats b) { return if_less_floats(a, b, a, b); }
static inline floats maximum_floats(floats a, floats b) { return if_less_floats(b, a, a, b); }
#endif

#if defined(X86) && defined(__FMA__)
#define multiply_add_floats X86_FLOATS(fmadd)
#elif defined(__aarch64__) && LANES > 1
#include <arm_neon.h>
#define multiply_add_floats(a, b, c) \
    ((floats)vfmaq_f32((float32x4_t)(c), (float32x4_t)(a), (float32x4_t)(b)))
#else
#define multiply_add_floats(a, b, c) ((a) * (b) + (c))
#endif

/* Each lane of a and b holds a pair of int16, and their dot product is added to `total`.
   PAIR_INSTRUCTIONS is what that takes, or 0 where float32 would be quicker. */
#if defined(X86_PAIRS) && defined(__AVX512VNNI__)
#define PAIR_INSTRUCTIONS 1
#define add_pairs(total, a, b) \
    ((ints)_mm512_dpwssd_epi32((__m512i)(total), (__m512i)(a), (__m512i)(b)))
#elif defined(X86_PAIRS)
#define PAIR_INSTRUCTIONS 2
#define add_pairs(total, a, b) ((total) + (ints)X86_PAIRS(a, b))
#else
#define PAIR_INSTRUCTIONS 0
static inline ints low_halves(ints v) { return ((v & 0xffff) ^ 0x8000) - 0x8000; }
static inline ints add_pairs(ints total, ints a, ints b) {
    return total + low_halves(a) * low_halves(b) + low_halves(a >> 16) * low_halves(b >> 16);
}
#endif

/* A `vec` from and to LANES floats in memory, and `floats` from two of them. */
#if LANES == 8
#define load_floats(from) _mm512_cvtps_pd(_mm256_loadu_ps(from))
#define store_floats(to, v) _mm256_storeu_ps(to, _mm512_cvtpd_ps(v))
#define joined(low, high) \
    _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high), 1)
#elif LANES == 4
#define load_floats(from) _mm256_cvtps_pd(_mm_loadu_ps(from))
#define store_floats(to, v) _mm_storeu_ps(to, _mm256_cvtpd_ps(v))
#define joined(low, high) _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low))
#else
static inline vec load_floats(const float *from) { vec v; LANEWISE(v, from[i]); return v; }
static inline void store_floats(float *to, vec v) {
    for (int i = 0; i < LANES; i++) to[i] = (float)LANE(v);
}
static inline floats joined(vec low, vec high) {
    float lanes[2 * LANES];
    floats v;
    store_floats(lanes, low);
    store_floats(lanes + LANES, high);
    memcpy(&v, lanes, sizeof v);
    return v;
}
#endif
