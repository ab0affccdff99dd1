# The kernels, built once for each instruction set.
kernel_args = exact_args
if gcc_like
  # The loops specialise on constant arguments only where they are inlined.
  kernel_args += [
    '-fno-math-errno', '-fno-wrapv', '-DCYTHON_INLINE=__attribute__((always_inline)) inline',
  ]
endif

# Inlining a large function that is called once would make a single row pay for its set-up.
kernel_args += cc.get_supported_arguments('-fno-inline-functions-called-once')

targets = {'baseline': []}
if get_option('scalar')
  kernel_args += '-DFASTGNB_SCALAR'
elif gcc_like and host_machine.cpu_family() == 'x86_64' and host_machine.system() != 'windows'
  avx2 = ['-mavx2', '-mfma']
  avx512 = avx2 + ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl']
  targets += {'avx2': avx2, 'avx512': avx512, 'avx512vnni': avx512 + ['-mavx512vnni']}
endif

foreach target, flags : targets
  python.extension_module(
    'kernels_' + target, 'kernels/kernels.pyx',
    cython_args: cython_args + ['--module-name', 'fastgnb._core.kernels_' + target],
    c_args: kernel_args + flags,
    include_directories: 'kernels',
    link_args: link_args,
    dependencies: libm,
    install: true,
    subdir: 'fastgnb/_core',
  )
endforeach
