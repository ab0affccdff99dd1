/* CPU features. The builtin also checks that the system saves the wide registers. */
#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32)
#define HAS(feature) __builtin_cpu_supports(feature)
#else
#define HAS(feature) 0
#endif
#define cpu_has_avx2() (HAS("avx2") && HAS("fma"))
#define cpu_has_avx512() \
    (cpu_has_avx2() && HAS("avx512f") && HAS("avx512dq") && HAS("avx512bw") && HAS("avx512vl"))
#define cpu_has_avx512vnni() (cpu_has_avx512() && HAS("avx512vnni"))
