# Set-up that every command in tools/ shares. Source this file, then call `prepare [EXTRA...]`.
# Messages go to standard error, because standard output may be a pipe of data.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
venv=$root/.venv
python=$venv/bin/python

say() { echo "setup: $*" >&2; }

fail() {
    say "$*"
    exit 1
}

# Install Debian packages. Fails without apt or without the right to use it.
apt_install() {
    command -v apt-get >/dev/null || return 1
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || return 1
        # A password prompt needs someone to answer it.
        sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v -p "Password of %u, to install $*: "; } || return 1
        apt=(sudo "${apt[@]}")
    fi
    say "installing with apt: $*"
    "${apt[@]}" update >&2 || say "could not refresh apt's lists; trying the ones it has"
    "${apt[@]}" install -y --no-install-recommends "$@" >&2
}

# Install those of some Debian packages that are missing, if apt allows it.
try_packages() {
    local package missing=()
    for package in "$@"; do
        [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} = 0 ] || apt_install "${missing[@]}" || say "could not install ${missing[*]}; going on without"
}

# Put Mesa's OpenCL driver into the environment, and not where every program of this machine would load it.
try_rusticl() {
    local folder=$venv/rusticl
    [ -e "$folder/vendors/rusticl.icd" ] && return
    command -v apt-get >/dev/null || return 0
    try_packages libclc-15 libclang-cpp15 libllvmspirvlib15 libsensors5 libelf1 libdrm-amdgpu1 libdrm-nouveau2 libdrm-radeon1
    mkdir -p "$folder/vendors"
    local download=(apt-get -qq download mesa-opencl-icd)
    (cd "$folder" && { "${download[@]}" || { apt_install libclc-15 && "${download[@]}"; }; } 2>/dev/null && dpkg-deb -x ./*.deb . && rm ./*.deb) &&
        echo "$folder"/usr/lib/*/libRusticlOpenCL.so.1 >"$folder/vendors/rusticl.icd" ||
        say "could not fetch mesa-opencl-icd; going on without"
}

ensure_venv() {
    [ -x "$python" ] && [ -x "$venv/bin/pip" ] && return
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv ||
        fail "Python's venv module is missing. Run: sudo apt-get install python3-venv pocl-opencl-icd"
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "python3 must be version 3.11 or newer."
    say "creating $venv"
    rm -f "$venv"/.ready-*
    python3 -m venv "$venv"
}

# Install oclfim with one extra, or with none. A copy of setup.cfg marks the extra as done until that file changes.
ensure_packages() {
    local stamp=$venv/.ready-${1:-oclfim} extra=${1:+[$1]}
    cmp -s "$root/setup.cfg" "$stamp" && return
    say "installing oclfim$extra and the Python packages that setup.cfg lists for it into $venv"
    "$python" -m pip install --quiet --disable-pip-version-check --editable "$root$extra" >&2 ||
        fail "pip could not install oclfim$extra."
    cp "$root/setup.cfg" "$stamp"
    cp "$root/setup.cfg" "$venv/.ready-oclfim"
}

has_device() { "$python" -c 'from oclfim.device import open_devices; open_devices()' 2>/dev/null; }

ensure_device() {
    [ -e "$venv/.ready-device" ] && return
    if ! has_device && ! { apt_install pocl-opencl-icd && has_device; }; then
        say "no OpenCL device works, and apt cannot add one; falling back on Intel's CPU runtime (about 900 MB)"
        ensure_packages cpu
        has_device || fail "No OpenCL device works. Run: sudo apt-get install pocl-opencl-icd"
    fi
    touch "$venv/.ready-device"
}

prepare() {
    ensure_venv
    for extra in "$@" ""; do ensure_packages "$extra"; done
    ensure_device
    # pip does this for an ordinary install. Where PYTHONDONTWRITEBYTECODE is set, nothing else would.
    "$python" -m compileall -q "$root/oclfim" "$root/cl"
}

# Become one of the Python packages in tools/, in the caller's working folder.
run_tool() {
    PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} exec "$python" -P -m "tools.$1" "${@:2}"
}
