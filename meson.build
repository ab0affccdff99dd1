project(
  'fastgnb', 'c', 'cython',
  version: '0.3.0',
  meson_version: '>=1.10',
  default_options: ['buildtype=release', 'c_std=c11'],
)

python = import('python').find_installation(pure: false)

subdir('gnb_core')
install_subdir(
  'python/fastgnb', install_dir: python.get_install_dir(), install_tag: 'python-runtime',
)
