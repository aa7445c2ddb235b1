project(
  'adl-learn',
  'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.10',
  default_options: ['buildtype=release', 'cpp_std=c++17'],
)

py = import('python').find_installation(pure: false)

subdir('src/adl/_core')

install_subdir(
  'src/adl',
  install_dir: py.get_install_dir(),
  exclude_files: uninstalled,
  install_tag: 'python-runtime',
)
