project(
  'fastgnb', 'c', 'cython',
  meson_version: '>=1.10',
  default_options: ['buildtype=release', 'c_std=c11'],
)

# Were it set here, an installer would have to build the package just to learn its version.
version = import('fs').read('pyproject.toml').split('\nversion = "')[1].split('"')[0]

python = import('python').find_installation(pure: false)

subdir('gnb_core')
install_subdir(
  'python/fastgnb', install_dir: python.get_install_dir(), install_tag: 'python-runtime',
)
