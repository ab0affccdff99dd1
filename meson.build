project(
  'fastgnb', 'c', 'cython',
  version: '0.1.0',
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=c11'],
)

python = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')

subdir('gnb_core')
install_subdir(
  'python/fastgnb',
  install_dir: python.get_install_dir(),
  exclude_directories: ['__pycache__'],
)
