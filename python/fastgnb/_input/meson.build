foreach name : ['classes', 'levels', 'record_plans', 'records', 'schema', 'sequences']
  extensions += {'fastgnb._input.' + name: files(name + '.pyx')}
endforeach
