/* CPU features, asked of the CPU itself: on Windows, __builtin_cpu_supports may report none. */
#if defined(__x86_64__) && (defined(__GNUC__) || defined(__clang__))
#include <stdint.h>

typedef struct { uint32_t eax, ebx, ecx, edx; } CpuId;

static CpuId cpu_id(uint32_t leaf) {
    CpuId id;
    __asm__("cpuid" : "=a"(id.eax), "=b"(id.ebx), "=c"(id.ecx), "=d"(id.edx) : "a"(leaf), "c"(0));
    return id;
}

/* The registers that the system saves when it switches threads. It needs OSXSAVE. */
static uint32_t saved_registers(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

#define HAS_ALL(word, bits) (((word) & (bits)) == (bits))

static int cpu_has_avx2(void) {
    const uint32_t fma = 1u << 12, osxsave = 1u << 27, avx = 1u << 28, avx2 = 1u << 5;
    const uint32_t xmm_and_ymm = 0x6;
    return cpu_id(0).eax >= 7 && HAS_ALL(cpu_id(1).ecx, fma | osxsave | avx)
        && HAS_ALL(cpu_id(7).ebx, avx2) && HAS_ALL(saved_registers(), xmm_and_ymm);
}

static int cpu_has_avx512(void) {
    const uint32_t f = 1u << 16, dq = 1u << 17, bw = 1u << 30, vl = 1u << 31;
    const uint32_t masks_and_zmm = 0xe0;
    return cpu_has_avx2() && HAS_ALL(cpu_id(7).ebx, f | dq | bw | vl)
        && HAS_ALL(saved_registers(), masks_and_zmm);
}

static int cpu_has_avx512vnni(void) {
    const uint32_t vnni = 1u << 11;
    return cpu_has_avx512() && HAS_ALL(cpu_id(7).ecx, vnni);
}
#else
#define cpu_has_avx2() 0
#define cpu_has_avx512() 0
#define cpu_has_avx512vnni() 0
#endif
