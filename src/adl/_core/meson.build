# Each kernel is translated once, then compiled once per instruction set.
kernels = run_command(py, '-c', '''
import pathlib
core = pathlib.Path("@0@")
print(*sorted(p.relative_to(core).as_posix() for p in core.rglob("*.pyx")))
'''.format(meson.current_source_dir()), check: true).stdout().split()

isa_flags = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mpopcnt']
  isa_flags += {'avx2': avx2, 'avx512': avx2 + ['-mavx512f', '-mavx512dq', '-mavx512vl']}
endif

# SciPy 1.18 names the integer type of its BLAS; before that it is int.
has_blas_int = run_command(py, '-c', '''
import importlib.resources
print("blas_int" in importlib.resources.files("scipy.linalg").joinpath("cython_blas.pxd").read_text())
''', check: true).stdout().strip() == 'True'
configure_file(
  input: 'simd/blas_integer.pxd.in',
  output: 'blas_integer.pxd',
  configuration: {
    'DECLARATION': has_blas_int ? 'from scipy.linalg.cython_blas cimport blas_int' : 'ctypedef int blas_int',
  },
)

cython = [
  py, '-m', 'cython', '-3', '--cplus',
  '-X', 'boundscheck=@0@'.format(get_option('bounds_checks') ? 'True' : 'False'),
  '-X', 'wraparound=False,cdivision=True,initializedcheck=False,auto_pickle=False',
]
translate = cython + [
  '--shared', 'adl._core.cython_runtime', '--depfile',
  '-I', meson.project_source_root() / 'src', '-I', meson.current_build_dir(),
  '@INPUT@', '-o', '@OUTPUT@',
]
flags = [
  '-ffp-contract=fast', '-fno-math-errno', '-fno-trapping-math', '-Wno-unused-function',
  '-fno-strict-aliasing',  # one scratch array holds values of several types
]

# Memoryview support, shared so that it is compiled once.
py.extension_module(
  'cython_runtime',
  custom_target(output: 'cython_runtime.cpp', command: cython + ['--generate-shared', '@OUTPUT@']),
  install: true,
  subdir: 'adl/_core',
)

uninstalled = ['_core/meson.build', '_core/simd/blas_integer.pxd.in']
built_isas = []
foreach isa : get_option('isas')
  if isa in isa_flags
    built_isas += isa
  endif
endforeach

foreach path : kernels
  name = import('fs').stem(path)
  uninstalled += '_core' / path
  source = custom_target(
    input: path,
    output: name + '.cpp',
    depfile: name + '.cpp.dep',
    command: translate + (name == 'cython_api' ? ['--module-name', 'adl.cython_api'] : []),
  )
  if name == 'cpu'
    py.extension_module(
      name,
      source,
      cpp_args: '-DADL_BUILT="@0@"'.format(' '.join(built_isas)),
      install: true,
      subdir: 'adl/_core',
    )
    continue
  endif
  foreach isa : built_isas
    py.extension_module(
      name,
      source,
      cpp_args: flags + isa_flags[isa],
      include_directories: 'simd',
      build_subdir: isa,
      install: true,
      subdir: 'adl/_core' / isa,
    )
  endforeach
endforeach
