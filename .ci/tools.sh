# shellcheck shell=bash
# Installs what the scripts of this folder need, outside the checkout. They source it.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/gpu-offload-ci

install_packages() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"
}

# Usage: conda_environment name file package...
# It makes the environment, unless that already has the file, and prints the environment's folder.
conda_environment() {
  local prefix=$tools/$1
  if [ ! -e "$prefix/$2" ]; then
    command -v micromamba >/dev/null || {
      echo "Install micromamba, which is needed for ${*:3}." >&2
      return 1
    }
    rm -rf "$prefix"
    micromamba create -q -y -p "$prefix" -c conda-forge "${@:3}" >&2 || return
  fi
  echo "$prefix"
}

# Usage: side_by_side command...
# Each command's output is printed whole when it ends. It fails if any of them does.
side_by_side() {
  local command job jobs=() status=0
  for command in "$@"; do
    (
      code=0
      output=$(bash -euo pipefail -c "$command" 2>&1) || code=$?
      printf '\n== %s (status %s)\n%s\n' "$command" $code "$output"
      exit $code
    ) &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || status=$?; done
  return $status
}
