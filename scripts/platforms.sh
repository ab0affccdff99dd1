#!/usr/bin/env bash
# The slow platform matrix, for x86-64 Debian: scripts/platforms.sh [step ...]
# It tests the last commit. docs/platforms.md says what each step needs.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
all_steps=(wheel git pythons oldest clang scalar sanitizers old_cpus aarch64 stress)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Tests that start no other interpreter, as an emulated one cannot.
emulated_tests=(tests/test_{accuracy,arrays,calibration,hard_cases,screen,worked_examples}.py
  tests/test_mixed.py::test_watermelons tests/test_released_files.py
  tests/test_threads.py::test_identical_bits_for_any_thread_count)

# new_env NAME PYTHON PIP_ARGUMENTS...
new_env() {
  "$2" -m venv "$work/$1"
  "$work/$1/bin/pip" install --quiet "${@:3}"
}

# test_build NAME PYTHON PIP_ARGUMENTS...: build the sdist, and run the tests that need no extras.
test_build() {
  new_env "$1" "$2" --no-cache-dir "$sdist" pytest hypothesis scipy "${@:3}"
  "$work/$1/bin/python" -m pytest -q -rfE
}

repaired_wheel() {
  [ -d "$work/wheelhouse" ] || {
    "$tools/pip" wheel --quiet --no-cache-dir --no-deps --wheel-dir "$work/raw" "$sdist"
    PATH=$tools:$PATH auditwheel repair --wheel-dir "$work/wheelhouse" "$work"/raw/*.whl
  } >&2
  ls "$work"/wheelhouse/*manylinux*.whl
}

step_wheel() {
  local wheel
  wheel=$(repaired_wheel)
  echo "$(basename "$wheel"): $(stat -c %s "$wheel") bytes"
  [ "$(stat -c %s "$wheel")" -lt 2000000 ]
  # auditwheel would have copied any extra library into fastgnb.libs.
  [ "$(python3 -m zipfile --list "$wheel" | grep -c '\.libs/.*\.so')" = 0 ]
  python3 -m venv "$work/bare"
  (
    cd "$work" && PATH=$work/bare/bin
    pip install --quiet --only-binary :all: "$wheel"
    python "$root/examples/watermelon.py"
  )
}

step_git() {
  new_env git python3 "git+file://$root"
  "$work/git/bin/python" examples/watermelon.py
}

step_pythons() {
  local spec name frames
  for spec in python=3.{12,13} 'python=3.14=*_cp314' 'python=3.15=*_cp315' 'python=3.14=*_cp314t'; do
    name=${spec##*[=_]}
    micromamba create --quiet --yes --prefix "$work/conda-$name" --channel conda-forge "$spec"
    "$work/conda-$name/bin/python" -VV
    frames=(pandas pyarrow polars)
    [[ $spec != *t ]] || frames=()
    test_build "$name" "$work/conda-$name/bin/python" scikit-learn "${frames[@]}"
  done
}

step_oldest() {
  test_build oldest python3 "numpy==1.26.4" "scikit-learn==1.6.0" "pandas<2.3" "pyarrow<18" polars
}

step_clang() {
  CC=clang test_build clang python3 pandas pyarrow polars
}

step_scalar() {
  test_build scalar python3 pandas pyarrow polars -Csetup-args=-Dscalar=true
  "$work/scalar/bin/python" examples/watermelon.py | grep "doubles per vector: 1"
}

step_sanitizers() {
  CC=gcc new_env sanitizers python3 --no-cache-dir "${sdist}[test]" \
    -Csetup-args=-Db_sanitize=address,undefined -Csetup-args=-Dboundscheck=true \
    -Csetup-args=-Ddebug=true -Csetup-args=-Doptimization=1
  # Python frees little at exit, so leaks are left to the tests and to the stress step.
  # AddressSanitizer holds on to freed memory, so resident memory says nothing here.
  LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
    PYTHONMALLOC=malloc "$work/sanitizers/bin/python" -m pytest -q -rfE --capture=sys \
    --deselect tests/test_memory.py::test_resident_memory
}

step_old_cpus() {
  local pair
  # A NumPy on the reference BLAS, as OpenBLAS may be set up for the real CPU.
  micromamba create --quiet --yes --prefix "$work/emulated" --channel conda-forge \
    "python=$(python3 -c 'import sysconfig; print(sysconfig.get_python_version())')" \
    pip numpy "libblas=*=*netlib"
  "$work/emulated/bin/python" -m pip install --quiet "$(repaired_wheel)" pytest hypothesis
  for pair in Nehalem:baseline Haswell-v4:avx2; do
    local python=(qemu-x86_64 -cpu "${pair%:*}" "$work/emulated/bin/python")
    "${python[@]}" examples/watermelon.py 2>/dev/null | grep "^target: ${pair#*:}$"
    FASTGNB_EXAMPLES=15 "${python[@]}" -m pytest -q "${emulated_tests[@]}" 2>/dev/null
  done
}

step_aarch64() {
  local arm=$work/arm
  micromamba create --quiet --yes --prefix "$arm" --platform linux-aarch64 --channel conda-forge \
    python=3.12
  "$tools/pip" install --quiet --target "$arm/lib/python3.12/site-packages" --python-version 3.12 \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 --only-binary :all: \
    numpy pytest hypothesis
  printf '#!/bin/sh\nexec qemu-aarch64 -L /usr/aarch64-linux-gnu %s "$@"\n' "$arm/bin/python3.12" \
    >"$work/arm-python"
  chmod +x "$work/arm-python"
  cat >"$work/cross.ini" <<END
[binaries]
c = 'aarch64-linux-gnu-gcc'
cython = '$tools/cython'
python = '$work/arm-python'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
  PATH=$tools:$PATH meson setup "$work/arm-build" --cross-file "$work/cross.ini" --prefix "$arm"
  PATH=$tools:$PATH meson install --quiet -C "$work/arm-build"
  "$work/arm-python" examples/watermelon.py | grep "doubles per vector: 2"
  FASTGNB_EXAMPLES=15 "$work/arm-python" -m pytest -q "${emulated_tests[@]}"
}

step_stress() {
  new_env stress python3 "$(repaired_wheel)"
  "$work/stress/bin/python" scripts/stress.py
}

new_env tools python3 auditwheel build cython meson ninja numpy patchelf
tools=$work/tools/bin
"$tools/python" -m build --sdist --outdir "$work/sdist" . >"$work/sdist.log" 2>&1 ||
  { cat "$work/sdist.log"; exit 1; }
sdist=$(ls "$work"/sdist/*.tar.gz)

for step in "${@:-${all_steps[@]}}"; do
  echo "=== $step"
  "step_$step"
done
echo "All steps passed."
