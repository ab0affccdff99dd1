/* Names the vector type of the target being compiled, and the operations on it
   that C has no operator for. The algorithms are in the .pxi files. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* clang-cl has GCC's extensions, but does not define __GNUC__. */
#if defined(__GNUC__) || defined(__clang__)
#define HAS_GNU_C
#endif

#if defined(FASTGNB_SCALAR) || !defined(HAS_GNU_C)
#define LANES 1
#elif defined(__AVX512F__)
#define LANES 8
#define X86(name) _mm512_##name##_pd
#define X86_FLOATS(name) _mm512_##name##_ps
#define X86_PAIRS(a, b) _mm512_madd_epi16((__m512i)(a), (__m512i)(b))
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#elif defined(__AVX2__)
#define LANES 4
#define X86(name) _mm256_##name##_pd
#define X86_FLOATS(name) _mm256_##name##_ps
#define X86_PAIRS(a, b) _mm256_madd_epi16((__m256i)(a), (__m256i)(b))
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#else
#define LANES 2
#define EACH_LANE(f) f(0), f(1)
#ifdef __SSE2__
#define X86(name) _mm_##name##_pd
#define X86_FLOATS(name) _mm_##name##_ps
#define X86_PAIRS(a, b) _mm_madd_epi16((__m128i)(a), (__m128i)(b))
#endif
#endif

#ifdef X86
#include <immintrin.h>
#endif

#if LANES == 1
typedef double vec;
typedef uint64_t bits;
#define where(test, a, b) ((test) ? (a) : (b))
#define even_part(a, b, step) (a)
#define odd_part(a, b, step) (b)
#define interleaved(a, b, half) ((half) ? (b) : (a))
#define prefetch(address) ((void)(address))
#define prefetch_to_l1 prefetch
static inline int lowest_bit(uint64_t mask) { int i = 0; while (!(mask >> i & 1)) i++; return i; }
#define LANEWISE(result, expression) { const int i = 0; result = expression; }
#define LANE(v) (&(v))[i]
#else
typedef double vec __attribute__((vector_size(8 * LANES)));
typedef uint64_t bits __attribute__((vector_size(8 * LANES)));
#define where(test, a, b) ((vec)(((bits)(test) & (bits)(a)) | (~(bits)(test) & (bits)(b))))
/* The even or odd lanes of a and b at step 0, and their even or odd pairs of lanes at
   later steps. Each is one cheap instruction, and log2(LANES) steps part all the lanes. */
#define EVEN(i) i / 2 * 2 + i % 2 * LANES
#define ODD(i) EVEN(i) + 1
#define EVEN_PAIRS(i) i / 2 * 4 + i % 2
#define ODD_PAIRS(i) EVEN_PAIRS(i) + 2
#ifdef __clang__
#define SHUFFLE(indices, a, b, f) __builtin_shufflevector(a, b, EACH_LANE(f))
#else
#define SHUFFLE(indices, a, b, f) __builtin_shuffle(a, b, (indices){EACH_LANE(f)})
#endif
#define even_part(a, b, step) ((step) ? SHUFFLE(bits, a, b, EVEN_PAIRS) : SHUFFLE(bits, a, b, EVEN))
#define odd_part(a, b, step) ((step) ? SHUFFLE(bits, a, b, ODD_PAIRS) : SHUFFLE(bits, a, b, ODD))
/* The first or second half of a0 b0 a1 b1 ... Pairing the lanes first keeps each step cheap. */
#define FIRST_HALF(i) (i) / 2 % 2 * LANES + (i) / 4 * 2 + (i) % 2
#define SECOND_HALF(i) FIRST_HALF(i + LANES)
static inline vec interleaved(vec a, vec b, int half) {
    vec even = even_part(a, b, 0), odd = odd_part(a, b, 0);
    return half ? SHUFFLE(bits, even, odd, SECOND_HALF) : SHUFFLE(bits, even, odd, FIRST_HALF);
}
#define prefetch(address) __builtin_prefetch(address, 0, 2)
#define prefetch_to_l1(address) __builtin_prefetch(address, 0, 3)
#define lowest_bit __builtin_ctzll
#define LANEWISE(result, expression) for (int i = 0; i < LANES; i++) result[i] = expression
#define LANE(v) (v)[i]
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

static inline vec load(const double *from) { vec v; memcpy(&v, from, sizeof v); return v; }
static inline void store(double *to, vec v) { memcpy(to, &v, sizeof v); }
static inline vec splat(double x) { vec zero = {0}; return x - zero; }
static inline bits splat_bits(uint64_t x) { bits zero = {0}; return x + zero; }
static inline bits to_bits(vec v) { bits b; memcpy(&b, &v, sizeof b); return b; }
static inline vec from_bits(bits b) { vec v; memcpy(&v, &b, sizeof v); return v; }

/* Two neighbours from each of LANES / 2 places, which lie `stride` doubles apart. */
#define TWO_PAIRS(from, stride) _mm256_loadu2_m128d((from) + (stride), from)
static inline vec load_pairs(const double *from, ptrdiff_t stride) {
#if LANES == 8
    return (vec)_mm512_insertf32x8(_mm512_castps256_ps512((__m256)TWO_PAIRS(from, stride)),
                                   (__m256)TWO_PAIRS(from + 2 * stride, stride), 1);
#elif LANES == 4
    return TWO_PAIRS(from, stride);
#else
    return load(from);
#endif
}

#if LANES == 8
#define BLEND(test) _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, test), no, yes)
static inline vec if_less(vec a, vec b, vec yes, vec no) { return BLEND(_CMP_LT_OQ); }
static inline vec if_equal(vec a, vec b, vec yes, vec no) { return BLEND(_CMP_EQ_OQ); }
#else
static inline vec if_less(vec a, vec b, vec yes, vec no) { return where(a < b, yes, no); }
static inline vec if_equal(vec a, vec b, vec yes, vec no) { return where(a == b, yes, no); }
#endif

/* The same number, which the compiler can then not work out ahead of a loop. */
static inline ptrdiff_t opaque(ptrdiff_t x) {
#ifdef HAS_GNU_C
    __asm__("" : "+r"(x));
#endif
    return x;
}

/* The same vector, which GCC then keeps in a register, and does not load again for each use. */
static inline vec held(vec v) {
#if defined(X86) && REGISTERS == 16
    __asm__("" : "+x"(v));
#endif
    return v;
}

/* The first n lanes, or all if there are fewer. No memory past them is touched. */
static inline vec load_first(const char *from, ptrdiff_t n) {
    vec v = {0};
    if (n >= LANES) { memcpy(&v, from, sizeof v); return v; }
#if LANES == 8
    return _mm512_maskz_loadu_pd((1u << n) - 1, from);
#else
    for (int i = 0; i < LANES - 1; i++) {
        double x = 0;
        if (i < n) memcpy(&x, from + i * sizeof x, sizeof x);
        LANE(v) = x;
    }
    return v;
#endif
}
static inline void store_first(double *to, vec v, ptrdiff_t n) {
    if (n >= LANES) { store(to, v); return; }
#if LANES == 8
    _mm512_mask_storeu_pd(to, (1u << n) - 1, v);
#else
    for (int i = 0; i < LANES - 1; i++) if (i < n) to[i] = LANE(v);
#endif
}

/* A bit for each lane in which a < b. */
static inline unsigned lanes_less(vec a, vec b) {
#if LANES == 8
    return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ);
#elif defined(X86)
    return X86(movemask)((vec)(a < b));
#else
    unsigned found = 0;
    for (int i = 0; i < LANES; i++) found |= (unsigned)(LANE(a) < LANE(b)) << i;
    return found;
#endif
}

#define without_lowest_bit(mask) ((mask) & ((mask) - 1))

/* minimum and maximum give b when either argument is NaN. */
#ifdef X86
#define minimum X86(min)
#define maximum X86(max)
#define square_root X86(sqrt)
#else
static inline vec minimum(vec a, vec b) { return if_less(a, b, a, b); }
static inline vec maximum(vec a, vec b) { return if_less(b, a, a, b); }
static inline vec square_root(vec a) { LANEWISE(a, sqrt(LANE(a))); return a; }
#endif

/* a * b + c: `fused` always rounds once; `multiply_add` does where that is fast. */
#if defined(X86) && defined(__FMA__)
#define fused X86(fmadd)
#else
static inline vec fused(vec a, vec b, vec c) {
    LANEWISE(c, fma(LANE(a), LANE(b), LANE(c)));
    return c;
}
#endif
#if defined(__FMA__) || defined(__aarch64__)
#define multiply_add fused
#define MULTIPLY_ADD_ROUNDINGS 1
#else
#define MULTIPLY_ADD_ROUNDINGS 2
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif
