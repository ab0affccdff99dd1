#!/usr/bin/env bash
# The slow platform matrix, for x86-64 Debian: scripts/platforms.sh [step ...]
# It tests the last commit. docs/platforms.md says what it needs, and what each step checks.
#   FASTGNB_CACHE  a folder that keeps toolchains, environments and compiled code between runs
#   FASTGNB_TESTS  arguments for pytest, in place of each step's own choice of tests
#   FASTGNB_JOBS   how many steps run at a time; by default, one for each core
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")/.."
root=$PWD
# The longest come first.
all_steps=(sanitizers windows aarch64 old_cpus musl clang python3.{12,13,14,14t,15} oldest scalar
  avx512 macos stress msvc pyinstaller git wheel workflow)

cache=$(realpath -m "${FASTGNB_CACHE:-$(mktemp -d)}")
[ -n "${FASTGNB_CACHE:-}" ] || trap 'rm -rf "$cache"' EXIT
# What one run makes. Its path stays the same, or the compilers' caches would miss.
work=$cache/work
clang=${CLANG:-clang-19}
# shellcheck source=scripts/platforms/environments.sh
source scripts/platforms/environments.sh

# Tests that start no other interpreter, as an emulated one cannot.
arithmetic=(tests/kernels/test_{accuracy,arrays,hard_cases,learning_orders,screen}.py
  tests/kernels/test_{scorer_bounds,worked_examples}.py tests/model/test_calibration.py
  tests/model/test_mixed.py::test_watermelons tests/storage/test_released_files.py
  tests/runtime/test_threads.py::test_identical_bits_for_any_thread_count)
# For builds that differ from the usual one in their kernels alone.
kernel_tests=(tests/kernels tests/model/test_{calibration,mixed,weights_and_bins}.py
  tests/input/test_bad_input.py tests/inspection/test_explain.py tests/state/test_updates.py
  tests/estimators/test_predictor.py tests/runtime/test_threads.py)

# build NAME PYTHON MESON_OPTIONS...: make a wheel in $work/NAME.
build() {
  local options=("${@:3}")
  # One at a time, so that each finds the C that the first has translated.
  CC=${CC:-ccache gcc} flock "$work/build.lock" "$2" -m pip wheel --quiet --no-deps \
    --no-build-isolation --no-cache-dir --wheel-dir "$work/$1" -Cbuild-dir="$work/$1/build" \
    "${options[@]/#/-Csetup-args=}" .
}

# cross_build NAME PLATFORM PYTHON SYSTEM CPU SITE MESON_OPTIONS...: the same, with the compiler $CC.
cross_build() {
  cat >"$work/$1.ini" <<END
[binaries]
cython = ['cython', '--cache']
python = '$3'
[host_machine]
system = '$4'
cpu_family = '$5'
cpu = '$5'
endian = 'little'
[properties]
numpy-include-dir = '$6/numpy/_core/include'
END
  _PYTHON_HOST_PLATFORM=$2 build "$1" "$tools/python" "--cross-file=$work/$1.ini" "${@:7}"
}

# write_script PATH COMMAND...: a program that runs the command with its own arguments.
write_script() {
  printf '#!/bin/sh\nexec %s "$@"\n' "${*:2}" >"$1"
  chmod +x "$1"
}

# use NAME: put that wheel on the path of this step's Pythons.
use() {
  PYTHONPATH=$(mktemp -d -p "$work")
  export PYTHONPATH
  python3 -m zipfile --extract "$work/$1"/*.whl "$PYTHONPATH"
}

# run_tests PYTHON TESTS...
run_tests() {
  local tests=("${@:2}")
  [ -z "${FASTGNB_TESTS:-}" ] || read -ra tests <<<"$FASTGNB_TESTS"
  "$1" -m pytest -q -rfE --tb=short -p no:cacheprovider "${tests[@]}"
}

# shows PYTHON LINE: the example runs, and its show_config() has that line.
shows() {
  "$1" examples/watermelon.py | tr -d '\r' | grep -x "$2"
}

# The wheel as a user would build it, which several steps share.
provide_wheel() {
  provide work/manylinux make_wheel
}

make_wheel() {
  CC='ccache gcc' flock "$work/build.lock" \
    pip wheel --quiet --no-cache-dir --no-deps --wheel-dir "$1/raw" "$work"/*.tar.gz
  auditwheel repair --wheel-dir "$1" "$1"/raw/*.whl
}

# use_build NAME MESON_OPTIONS...: build, for the Python that has the libraries of frames.
use_build() {
  provide frames make_venv "${basics[@]}" "${frames[@]}"
  build "$1" "$tools/python" "${@:2}"
  use "$1"
}

# The option that leaves out the kernels which this CPU cannot run.
runnable=-Dtargets=avx2
grep -qw avx512vl /proc/cpuinfo && runnable+=,avx512,avx512vnni

step_wheel() {
  provide_wheel
  local wheel=("$work"/manylinux/*.whl)
  stat -c '%n: %s bytes' "${wheel[0]}"
  [ "$(stat -c %s "${wheel[0]}")" -lt 2000000 ]
  # auditwheel would have copied any extra library into fastgnb.libs.
  [ "$(python3 -m zipfile --list "${wheel[0]}" | grep -c '\.libs/.*\.so')" = 0 ]
  make_venv "$work/bare" --only-binary :all: "${wheel[0]}"
  PATH=$work/bare/bin python examples/watermelon.py
}

step_git() {
  make_venv "$work/git" "git+file://$root@$commit" -Csetup-args={-Dtargets=,-Doptimization=0}
  "$work/git/bin/python" examples/watermelon.py
}

# The kernels do not depend on Python's version, so one of them, quickly compiled, is enough here.
step_python() {
  local folder=python$1 spec="python=${1%t}=*_cp${1/./}" packages=("${basics[@]}" "${frames[@]}")
  [ "$1" != 3.12 ] || spec=python=3.12
  [[ $1 != *t ]] || packages=("${basics[@]}" scipy scikit-learn)
  provide "$folder" make_python "$spec" "${packages[@]}"
  "$cache/$folder/bin/python" -VV
  build "$folder" "$cache/$folder/bin/python" -Dtargets= -Doptimization=1
  use "$folder"
  run_tests "$cache/$folder/bin/python"
}

step_oldest() {
  provide oldest make_venv pytest hypothesis numpy==1.26.4 scikit-learn==1.6.0 'pandas<2.3' \
    'pyarrow<18' polars
  provide_wheel
  use manylinux
  run_tests "$cache/oldest/bin/python" -k 'not test_the_arithmetic_on'
}

step_clang() {
  CC="ccache $clang" use_build clang "$runnable"
  run_tests "$cache/frames/bin/python"
}

step_scalar() {
  use_build scalar -Dscalar=true
  shows "$cache/frames/bin/python" 'doubles per vector: 1'
  run_tests "$cache/frames/bin/python" "${kernel_tests[@]}"
}

step_avx512() {
  CC="ccache $clang" CFLAGS="-include $PWD/scripts/platforms/avx512_on_avx2.h" \
    use_build avx512 -Dtargets=avx2
  shows "$cache/frames/bin/python" 'doubles per vector: 8'
  run_tests "$cache/frames/bin/python" "${kernel_tests[@]}"
}

step_sanitizers() {
  local packages
  mapfile -t packages < <(setting project optional-dependencies test)
  provide everything make_venv "${packages[@]}"
  build sanitizers "$tools/python" "$runnable" -Db_sanitize=address,undefined -Dboundscheck=true \
    -Ddebug=true -Doptimization=1 -Dc_args=-g1
  use sanitizers
  # Python frees little at exit, so leaks are left to the tests and to the stress step.
  # AddressSanitizer holds on to freed memory, so resident memory says nothing here.
  LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0:malloc_context_size=2 PYTHONMALLOC=malloc \
    UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
    PYTEST_ADDOPTS='--capture=sys --deselect tests/runtime/test_memory.py::test_resident_memory' \
    run_tests "$cache/everything/bin/python" -k 'not mypy'
}

step_old_cpus() {
  local pair python=$work/old-python
  provide emulated make_emulated
  provide_wheel
  use manylinux
  for pair in Nehalem:baseline Haswell-v4:avx2; do
    write_script "$python" qemu-x86_64 -cpu "${pair%:*},check=off" "$cache/emulated/bin/python"
    # QEMU 7 runs NumPy's own AVX2 argsort wrongly.
    [ "${pair#*:}" = baseline ] || export NPY_DISABLE_CPU_FEATURES=X86_V3
    shows "$python" "target: ${pair#*:}"
    FASTGNB_EXAMPLES=15 run_tests "$python" "${arithmetic[@]}"
  done
}

step_aarch64() {
  local arm=$cache/aarch64 python=$work/arm-python
  provide aarch64 make_foreign linux-aarch64 manylinux_2_28_aarch64 \
    --platform manylinux2014_aarch64 "${basics[@]}"
  write_script "$python" qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu "$arm/bin/python3"
  CC='ccache aarch64-linux-gnu-gcc' AR=aarch64-linux-gnu-ar cross_build aarch64 linux-aarch64 \
    "$python" linux aarch64 "$arm/lib/python$version/site-packages"
  use aarch64
  shows "$python" 'doubles per vector: 2'
  FASTGNB_EXAMPLES=15 run_tests "$python" "${arithmetic[@]}"
}

step_musl() {
  local python=$cache/musl/bin/python3
  # scikit-learn has no wheels for musl.
  provide musl make_musl "${basics[@]}" scipy pandas pyarrow polars
  CC='ccache musl-gcc' build musl "$python"
  # Alpine has another name for the C library, but musl's loader answers to both.
  auditwheel repair --exclude libc.so --wheel-dir "$work/musllinux" "$work"/musl/*.whl
  "$python" -m pip install --quiet --no-index --no-deps --target "$work/musllinux/site" \
    "$work"/musllinux/*musllinux_1_2_x86_64.whl
  export PYTHONPATH=$work/musllinux/site
  shows "$python" 'target: avx.*'
  run_tests "$python"
}

provide_windows_wheel() {
  # polars needs a system library that Wine 8 lacks.
  provide windows make_windows "${basics[@]}" scipy scikit-learn pandas pyarrow
  provide work/windows make_windows_wheel
}

make_windows_wheel() {
  local windows=$cache/windows
  # Meson reads the Windows Python's build from this file, which follows PEP 739.
  cat >"$work/windows.json" <<END
{
  "schema_version": "1.0", "base_prefix": "$windows", "platform": "win-amd64",
  "language": {"version": "$version"}, "implementation": {"name": "cpython"},
  "abi": {"flags": [], "extension_suffix": ".cp${version/./}-win_amd64.pyd", "stable_abi_suffix": ".pyd"},
  "libpython": {"dynamic": "libs/python${version/./}.lib", "link_extensions": true},
  "c_api": {"headers": "include"}
}
END
  CC=$(setting tool cibuildwheel windows environment CC) \
    AR=$(setting tool cibuildwheel windows environment AR) \
    cross_build windows win-amd64 "$tools/python" windows x86_64 "$windows/Lib/site-packages" \
    "-Dpython.build_config=$work/windows.json"
}

step_windows() {
  local python=$work/windows-python
  provide_windows_wheel
  provide wine make_wine
  write_script "$python" wine "$cache/windows/python.exe"
  # Python cannot start under Wine with a file as its output.
  {
    "$python" -m pip install --quiet --no-index --no-deps --force-reinstall "$work"/windows/*.whl
    shows "$python" 'target: avx.*'
    run_tests "$python"
  } 2>&1 | cat
}

# MSVC itself is not to be had, so clang-cl stands in for it, with Wine's headers.
step_msvc() {
  provide_windows_wheel
  local file translated=$work/windows/build/gnb_core
  local check=("$clang" --driver-mode=cl /std:c11 -D_UCRT -D_USE_MATH_DEFINES -DNDEBUG
    '-DBUILT_VERSION=""' '-DBUILT_TARGETS=""' -Ignb_core/{include,kernels,runtime}
    /imsvc/usr/include/wine/wine/{msvcrt,windows}
    "/imsvc$cache/windows/"{include,Lib/site-packages/numpy/_core/include}
    # Wine's headers lack a few of the C library's functions and types.
    -fno-builtin -D_Lcomplex=_Dcomplex
    -Wno-implicit-function-declaration -Wno-unused-value -Wno-unreachable-code)
  for file in "$translated"/*.c "$translated"/*/*.c; do
    "${check[@]}" -U__clang__ /Zs -Werror={gnu,vla,pointer-arith,zero-length-array} -- "$file"
    # Clang accepts GCC's builtins without a word, and brings in a few by standard macros.
    # Lines that begin with # name the file that follows.
    "${check[@]}" -U__clang__ /E -- "$file" | awk '
      /^#/ { if ($3 ~ /^"/) ours = $3 ~ /gnb_core/; next }
      { gsub(/__attribute__..fallthrough|__builtin_(va_|offsetof|inf|nan)/, "") }
      ours && /__(asm__|atomic_|attribute__|builtin_|int128|typeof)/ { print; found = 1 }
      END { exit found }'
  done
  # As itself, clang-cl gets the vector kernels.
  "${check[@]}" -mavx2 -mfma /E -- "$translated/kernels.c" | grep -c 'vector_size(8 \* 4)'
  "${check[@]}" -mavx2 -mfma /Zs -- "$translated/kernels.c"
}

step_macos() {
  local target platform cpu zig_cpu system mac
  system=$(setting tool cibuildwheel macos environment MACOSX_DEPLOYMENT_TARGET)
  export MACOSX_DEPLOYMENT_TARGET=$system
  for target in osx-arm64:arm64:aarch64 osx-64:x86_64:x86_64; do
    IFS=: read -r platform cpu zig_cpu <<<"$target"
    mac=$cache/$platform/lib/python$version
    provide "$platform" make_foreign "$platform" "macosx_${system/./_}_$cpu" numpy
    # This Python then answers Meson's questions as that one would.
    mkdir "$work/$platform"
    cp "$mac/_sysconfigdata__darwin_darwin.py" "$work/$platform"
    write_script "$work/$platform/python" env "PYTHONPATH=$work/$platform" \
      _PYTHON_SYSCONFIGDATA_NAME=_sysconfigdata__darwin_darwin "$tools/python"
    CC="python-zig cc -target $zig_cpu-macos.$system" AR='python-zig ar' \
      cross_build "$platform" "macosx-$system-$cpu" "$work/$platform/python" darwin "$zig_cpu" \
      "$mac/site-packages"
    ls "$work/$platform"/*-macosx_*_"$cpu".whl
  done
}

step_stress() {
  provide frames make_venv "${basics[@]}" "${frames[@]}"
  provide_wheel
  use manylinux
  "$cache/frames/bin/python" scripts/stress.py
}

step_pyinstaller() {
  provide pyinstaller make_venv numpy pyinstaller
  provide_wheel
  "$cache/pyinstaller/bin/pip" install --quiet --no-deps --force-reinstall "$work"/manylinux/*.whl
  local program=$PWD/scripts/platforms/frozen.py
  mkdir "$work/frozen"
  cd "$work/frozen"
  "$cache/pyinstaller/bin/pyinstaller" "$program"
  env -i dist/frozen/frozen
}

step_workflow() {
  provide linters make_conda linux-64 actionlint shellcheck
  cd "$root"
  PATH=$cache/linters/bin:$PATH
  actionlint
  shellcheck --severity=warning --external-sources --check-sourced .ci/run scripts/*.sh
}

# run_step STEP: print one line if it passes, and the end of its log too if not.
run_step() {
  local log=$work/$1.log TIMEFORMAT='%0R s, with %0U + %0S s of CPU' status took step=("step_$1")
  [[ $1 != python* ]] || step=(step_python "${1#python}")
  set +e
  took=$({ time { (set -e; "${step[@]}") </dev/null >"$log" 2>&1; }; } 2>&1)
  status=$?
  if [ $status = 0 ]; then
    echo "passed $1 in $took. $(grep -aoE '^[0-9]+ passed[^=]* in' "$log" | sed 's/ in$/./' | xargs)"
  else
    touch "$work/failed"
    printf 'FAILED %s in %s. The end of %s:\n%s\n' "$1" "$took" "$log" "$(tail -n 30 "$log")"
  fi
}

for name in "$@"; do
  [[ " ${all_steps[*]} " = *" $name "* ]] || { echo "The steps are: ${all_steps[*]}" && exit 2; }
done

mkdir -p "$cache"
exec 8>"$cache/lock"
flock --nonblock 8 || { echo "Another run is using $cache." && exit 2; }
rm -rf "$work"
mkdir -p "$work/source"
provide_tools
commit=$(git rev-parse HEAD)
export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=/ CCACHE_NOHASHDIR=1
core=$(git rev-parse HEAD:gnb_core)
export CYTHON='cython --cache' CYTHON_CACHE_DIR=$cache/cython/$core
PATH=$tools:$PATH
python -m build --sdist --no-isolation --outdir "$work" . >"$work/sdist.log" 2>&1 ||
  { cat "$work/sdist.log" && exit 1; }
tar -xf "$work"/*.tar.gz --strip-components 1 -C "$work/source"
cd "$work/source"

for name in "${@:-${all_steps[@]}}"; do
  while [ "$(jobs -r | wc -l)" -ge "${FASTGNB_JOBS:-$(nproc)}" ]; do wait -n; done
  run_step "$name" 8>&- &
done
wait
[ ! -e "$work/failed" ]
echo "All steps passed."
