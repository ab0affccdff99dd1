# shellcheck shell=bash
# The interpreters and toolchains of platforms.sh. Each is made once, in a folder of the cache.

# The foreign Pythons have this one's version, so that its pip can choose and tag their wheels.
version=$(python3 -c 'import sysconfig; print(sysconfig.get_python_version())')
basics=(numpy pytest hypothesis)
frames=(scipy scikit-learn pandas pyarrow polars)
tools=$cache/tools/bin

export ZIG_GLOBAL_CACHE_DIR=$cache/zig-cache ZIG_LOCAL_CACHE_DIR=$cache/zig-cache
export WINEPREFIX=$cache/wine WINEDEBUG=-all
# NumPy needs Microsoft's own C runtime, which comes with conda-forge's Python.
export WINEDLLOVERRIDES='ucrtbase=n,b;mscoree=;mshtml='

# setting KEY...: a value from pyproject.toml, with a line for each item of a list.
setting() {
  python3 - "$root/pyproject.toml" "$@" <<'END'
import functools, sys, tomllib
with open(sys.argv[1], "rb") as file:
    value = functools.reduce(dict.get, sys.argv[2:], tomllib.load(file))
print("\n".join(value) if isinstance(value, list) else value)
END
}

# provide NAME MAKER ARGUMENTS...: run MAKER FOLDER ARGUMENTS..., unless the cache has its result.
provide() {
  local folder=$cache/$1
  (
    flock 9
    if [ "$(cat "$folder.made" 2>/dev/null)" != "${*:2}" ]; then
      rm -rf "$folder" "$folder.made"
      "$2" "$folder" "${@:3}"
      echo "${*:2}" >"$folder.made"
    fi
  ) 9>"$folder.lock"
}

# make_venv FOLDER PACKAGES...
make_venv() {
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --no-compile "${@:2}"
}

# make_conda FOLDER PLATFORM SPECS...
make_conda() {
  micromamba create --quiet --yes --channel conda-forge --prefix "$1" --platform "${@:2}"
}

# make_python FOLDER SPEC PACKAGES...
make_python() {
  make_conda "$1" linux-64 "$2" pip
  "$1/bin/python" -m pip install --quiet --no-compile meson-python "${@:3}"
}

# A NumPy on the reference BLAS, as OpenBLAS may be set up for the real CPU.
make_emulated() {
  make_conda "$1" linux-64 "python=$version" pip numpy 'libblas=*=*netlib'
  "$1/bin/python" -m pip install --quiet pytest hypothesis
}

# add_packages SITE PLATFORM_TAG PACKAGES...: install wheels for a Python that is not this one.
add_packages() {
  "$tools/pip" install --quiet --no-compile --only-binary :all: --target "$1" --platform "${@:2}"
}

# make_foreign FOLDER PLATFORM PLATFORM_TAG PACKAGES...
make_foreign() {
  make_conda "$1" "$2" "python=$version"
  add_packages "$1/lib/python$version/site-packages" "${@:3}"
}

# make_windows FOLDER PACKAGES...
make_windows() {
  make_conda "$1" win-64 "python=$version"
  # Here pip is put beside Lib, under a name that Windows would take for the same.
  rm -rf "${1:?}/lib"
  add_packages "$1/Lib/site-packages" win_amd64 pip colorama tzdata "${@:2}"
}

make_wine() {
  wine wineboot --init
  wine winecfg -v win10
  wineserver --wait
}

# fetch_debian "deb|deb-src" RELEASE APT_COMMAND...: into this folder, from the mirror that apt uses.
fetch_debian() {
  local own=$PWD/apt-$1
  mkdir -p "$own/partial"
  apt-get indextargets --format "$1 \$(REPO_URI) $2 main" 'Label: Debian' | sort -u >"$own.list"
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$own.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$own" -o "Dir::Cache=$own")
  "${apt[@]}" update
  "${apt[@]}" "${@:3}"
}

# make_musl FOLDER PACKAGES...: no registry has a Python for musl, so this compiles one.
make_musl() (
  mkdir -p "$1/bin" "$1/sources"
  cd "$1/sources" || exit
  fetch_debian deb-src bookworm source --download-only "python$version" zlib libffi
  for archive in *.orig.tar.{gz,bz2}; do tar -xf "$archive"; done
  # NumPy's wheels need the loader of musl 1.2.4 or later, and Debian 12 has 1.2.3.
  fetch_debian deb trixie download musl
  dpkg-deb --extract musl_*.deb "$1/loader"
  # Debian's musl-gcc names glibc's folders when Python's build asks for its own.
  cat >"$1/bin/cc" <<'END'
#!/bin/sh
case $1 in *-print-multiarch) echo x86_64-linux-musl ;; *) exec musl-gcc "$@" ;; esac
END
  chmod +x "$1/bin/cc"
  export CC=$1/bin/cc CFLAGS='-O1 -fPIC' CPPFLAGS=-I$1/include LDFLAGS=-L$1/lib
  export PKG_CONFIG_LIBDIR=$1/lib/pkgconfig
  MAKEFLAGS="-s -j$(nproc)"
  export MAKEFLAGS
  (cd zlib-*/ && ./configure --prefix="$1" --static && make install)
  (cd libffi-*/ && ./configure --prefix="$1" --quiet --disable-{shared,docs,exec-static-tramp} \
    --disable-multi-os-directory && make install)
  (cd Python-*/ && ./configure --prefix="$1" --quiet --build=x86_64-linux-musl OPT=-DNDEBUG \
    --without-ensurepip --disable-test-modules && make && make install)
  cd .. && rm -rf sources
  patchelf --set-interpreter "$1/loader/usr/lib/x86_64-linux-musl/libc.so" "bin/python$version"
  add_packages "$1/lib/python$version/site-packages" musllinux_1_2_x86_64 \
    --platform musllinux_1_1_x86_64 pip meson-python "${@:2}"
)

provide_tools() {
  local zig
  zig=$(setting tool cibuildwheel windows before-build)
  provide tools make_venv auditwheel build cython meson-python ninja numpy patchelf "${zig##* }"
}
