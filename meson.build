project(
  'fastgnb', 'c', 'cython',
  version: '0.2.0',
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=c11'],
)

python = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
# Strict C11 hides M_LN2 and its like on Windows.
add_project_arguments('-D_USE_MATH_DEFINES', language: 'c')

checked = get_option('boundscheck') ? 'True' : 'False'
cython_args = [
  '-I', meson.project_source_root() / 'gnb_core',
  '-I', meson.project_source_root() / 'python',
  '-I', meson.project_build_root() / 'python',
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

numpy_headers = run_command(
  python, '-c', 'import numpy; print(numpy.get_include())', check: true,
).stdout().strip()
numpy_args = ['-I' + numpy_headers, '-DNPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION']

# The double-double sums need each operation rounded as written.
exact_args = cc.get_supported_arguments('-ffp-contract=off')

subdir('gnb_core')

# The C interface: for users, and in the build tree for the modules that implement it.
python.install_sources(
  'gnb_core/include/fastgnb.h', 'gnb_core/include/fastgnb.pxd', subdir: 'fastgnb/include',
)
configure_file(input: 'gnb_core/include/fastgnb.h', output: 'fastgnb.h', copy: true)

subdir('python/fastgnb/_core')

# One copy of Cython's support code for all modules nearly halves the wheel.
support = 'fastgnb._core.cython_support'
extensions += {
  support: custom_target(
    output: 'cython_support.c',
    command: [
      meson.get_compiler('cython').cmd_array(), '-X', 'freethreading_compatible=True',
      '--generate-shared', '@OUTPUT@',
    ],
  ),
}

foreach name, source : extensions
  path = name.split('.')
  python.extension_module(
    path[-1], source,
    cython_args: cython_args + ['--module-name', name, '--shared', support],
    c_args: numpy_args + [
      '-DBUILT_VERSION="@0@"'.format(meson.project_version()),
      '-DBUILT_TARGETS="@0@"'.format(' '.join(targets.keys())),
    ] + exact_args,
    include_directories: 'gnb_core/runtime',
    link_args: link_args,
    dependencies: libm,
    install: true,
    subdir: path[0] / path[1],
  )
endforeach

install_subdir(
  'python/fastgnb',
  install_dir: python.get_install_dir(),
  exclude_files: '_core/meson.build',
)
