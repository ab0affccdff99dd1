# The compiled package fastgnb._core. Large modules come first, so that no core waits at the end.
modules = [
  'bindings/state/state',
  'bindings/values/values',
  'bindings/rows/rows',
  'bindings/predictor/predictor',
  'bindings/arrow/arrow',
  'runtime/statistics/statistics',
  'runtime/scorer/scorer',
  'bindings/snapshot',
  'runtime/blocks',
  'runtime/threads/threads',
  'runtime/dispatch',
]
# Inline functions that several modules cimport.
declarations = ['runtime/memory', 'bindings/values/distinct', 'bindings/values/keys']

# Cython looks a .pxd up by its module's full name, so each is copied there in the build tree.
copied = {'copy': true, 'build_subdir': 'fastgnb/_core'}
foreach path : modules + declarations
  configure_file(input: path + '.pxd', output: '@PLAINNAME@', kwargs: copied)
endforeach

# The C interface: for users, and for the modules that implement it.
python.install_sources('include/fastgnb.h', 'include/fastgnb.pxd', subdir: 'fastgnb/include')
configure_file(input: 'include/fastgnb.pxd', output: 'c_interface.pxd', kwargs: copied)

## Cython

cython = meson.get_compiler('cython').cmd_array()
checked = get_option('boundscheck') ? 'True' : 'False'
cython_args = [
  '-I', meson.current_source_dir(),
  '-I', meson.current_build_dir(),
  '-X', 'language_level=3,cdivision=True,wraparound=False,auto_pickle=False',
  '-X', f'boundscheck=@checked@,initializedcheck=@checked@',
  '-X', 'binding=False,freethreading_compatible=True',
]

## C

cc = meson.get_compiler('c')
# MSVC has none of GCC's options, and clang-cl ignores some of them unless they have a prefix.
has_gnu_c = cc.get_argument_syntax() == 'gcc' or cc.get_id() == 'clang-cl'
gnu_option = cc.get_id() == 'clang-cl' ? '/clang:@0@' : '@0@'

# Strict C11 hides M_LN2 and its like on Windows.
c_args = ['-D_USE_MATH_DEFINES']
if has_gnu_c
  # The double-double sums need each operation rounded as written, which is MSVC's default.
  c_args += gnu_option.format('-ffp-contract=off')
  # Cython writes helpers that a module may not need.
  c_args += '-Wno-unused-function'
endif

# Profilers and sanitizers need the symbols; wheels do not.
can_strip = cc.get_argument_syntax() == 'gcc' and host_machine.system() != 'darwin'

common = {
  'link_args': can_strip and not get_option('debug') ? ['-s'] : [],
  'dependencies': cc.find_library('m', required: false),
  'install': true,
  'subdir': 'fastgnb/_core',
}

## The kernels: translated once, and compiled once for each instruction set

targets = {'baseline': []}
kernel_args = c_args
if get_option('scalar') or not has_gnu_c
  kernel_args += '-DFASTGNB_SCALAR'
elif host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  avx512 = avx2 + ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl']
  wider = {'avx2': avx2, 'avx512': avx512, 'avx512vnni': avx512 + ['-mavx512vnni']}
  if host_machine.system() == 'darwin'
    # Before 12.2, macOS can corrupt AVX-512's mask registers on a signal.
    wider = {'avx2': avx2}
  elif host_machine.system() == 'windows' and cc.get_id() == 'gcc'
    # There GCC spills wide vectors to a stack that it has not aligned for them. Clang aligns it.
    wider = {}
  endif
  foreach target, flags : wider
    if target in get_option('targets')
      targets += {target: flags}
    endif
  endforeach
endif

if has_gnu_c
  kernel_args += [
    gnu_option.format('-fno-math-errno'),
    gnu_option.format('-fno-wrapv'),
    # The loops specialise on constant arguments only where they are inlined.
    '-DCYTHON_INLINE=__attribute__((always_inline)) inline',
  ]
endif
# Otherwise an edit elsewhere moves the inner loops, and their speed by a tenth.
kernel_args += cc.get_supported_arguments('-falign-functions=64', '-falign-loops=32')
if cc.get_id() == 'gcc'
  # Inlining a large function that is called once would make a single row pay for its set-up.
  kernel_args += '-fno-inline-functions-called-once'
endif

kernels = custom_target(
  input: 'kernels/kernels.pyx',
  output: 'kernels.c',
  depfile: 'kernels.c.dep',
  command: [
    cython, cython_args, '-M', '--module-name', 'fastgnb._core.kernels', '@INPUT@', '-o', '@OUTPUT@',
  ],
)
foreach target, flags : targets
  python.extension_module(
    'kernels_' + target, kernels,
    c_args: [kernel_args, flags, '-DPyInit_kernels=PyInit_kernels_' + target],
    include_directories: 'kernels',
    kwargs: common,
  )
endforeach

## The other modules

# A cross build names the headers of its own NumPy, as they hold the sizes of C's types.
numpy_headers = meson.get_external_property('numpy-include-dir', '')
if numpy_headers == ''
  numpy_headers = run_command(
    python, '-c', 'import numpy; print(numpy.get_include())', check: true,
  ).stdout().strip()
endif

module_args = c_args + [
  '-I' + numpy_headers,
  '-DNPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION',
  '-DBUILT_VERSION="@0@"'.format(version),
  '-DBUILT_TARGETS="@0@"'.format(' '.join(targets.keys())),
]

foreach path : modules
  name = path.split('/')[-1]
  python.extension_module(
    name, path + '.pyx',
    cython_args: [
      cython_args, '--module-name', 'fastgnb._core.' + name,
      '--shared', 'fastgnb._core.cython_support',
    ],
    c_args: module_args,
    include_directories: ['include', 'runtime'],
    kwargs: common,
  )
endforeach

# One copy of Cython's support code for all modules nearly halves the wheel. It has no hot loops.
python.extension_module(
  'cython_support',
  custom_target(
    output: 'cython_support.c',
    command: [cython, '-X', 'freethreading_compatible=True', '--generate-shared', '@OUTPUT@'],
  ),
  c_args: c_args,
  override_options: ['optimization=1'],
  kwargs: common,
)
