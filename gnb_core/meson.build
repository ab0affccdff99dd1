checked = get_option('boundscheck') ? 'True' : 'False'
cython_args = [
  '-I', meson.current_source_dir(),
  '-X', 'language_level=3,cdivision=True,wraparound=False,auto_pickle=False',
  '-X', 'boundscheck=@0@,initializedcheck=@0@'.format(checked),
  '-X', 'binding=False,freethreading_compatible=True',
]
gcc_like = cc.get_argument_syntax() == 'gcc'
libm = cc.find_library('m', required: false)

# Profilers and sanitizers need the symbols; wheels do not.
link_args = []
if not get_option('debug') and host_machine.system() == 'linux'
  link_args += '-s'
endif

kernel_args = []
if gcc_like
  # The double-double sums need each operation rounded as written, and the loops
  # specialise on constant arguments only where they are inlined.
  kernel_args += [
    '-ffp-contract=off', '-fno-math-errno', '-fno-wrapv',
    '-DCYTHON_INLINE=__attribute__((always_inline)) inline',
  ]
endif

targets = {'baseline': []}
if get_option('scalar')
  kernel_args += '-DFASTGNB_SCALAR'
elif gcc_like and host_machine.cpu_family() == 'x86_64' and host_machine.system() != 'windows'
  avx2 = ['-mavx2', '-mfma']
  targets += {
    'avx2': avx2,
    'avx512': avx2 + ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl'],
  }
endif

foreach target, flags : targets
  python.extension_module(
    '_kernels_' + target, 'kernels.pyx',
    cython_args: cython_args + ['--module-name', 'fastgnb._kernels_' + target],
    c_args: kernel_args + flags,
    link_args: link_args,
    dependencies: libm,
    install: true,
    subdir: 'fastgnb',
  )
endforeach

numpy_headers = run_command(
  python, '-c', 'import numpy; print(numpy.get_include())', check: true,
).stdout().strip()

python.extension_module(
  '_core', 'bindings.pyx',
  cython_args: cython_args + ['--module-name', 'fastgnb._core'],
  c_args: [
    '-I' + numpy_headers,
    '-DNPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION',
    '-DBUILT_VERSION="@0@"'.format(meson.project_version()),
    '-DBUILT_TARGETS="@0@"'.format(' '.join(targets.keys())),
  ],
  link_args: link_args,
  dependencies: libm,
  install: true,
  subdir: 'fastgnb',
)
