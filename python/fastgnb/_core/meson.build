# The sources are in gnb_core. Cython looks a .pxd up by its module's full name,
# so the declarations are copied to this place in the build tree.
core = meson.project_source_root() / 'gnb_core'
foreach path : ['runtime/memory', 'bindings/values/distinct', 'bindings/values/keys']
  configure_file(input: core / path + '.pxd', output: '@PLAINNAME@', copy: true)
endforeach
configure_file(input: core / 'include/fastgnb.pxd', output: 'c_interface.pxd', copy: true)

extensions = {}
foreach path : [
  'runtime/blocks',
  'runtime/dispatch',
  'runtime/scorer/scorer',
  'runtime/statistics/statistics',
  'runtime/threads',
  'bindings/arrow/arrow',
  'bindings/predictor/predictor',
  'bindings/rows/rows',
  'bindings/snapshot',
  'bindings/state/state',
  'bindings/values/values',
]
  configure_file(input: core / path + '.pxd', output: '@PLAINNAME@', copy: true)
  extensions += {'fastgnb._core.' + path.split('/')[-1]: files(core / path + '.pyx')}
endforeach
