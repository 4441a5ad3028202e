#!/bin/sh
# Installs those of the named Debian packages that are missing. If none is, it needs neither root nor a network.
set -eu

if ! command -v dpkg-query >/dev/null; then
    echo "This system has no dpkg, so make sure that it has its equivalents of: $*" >&2
    exit 0
fi

missing=
for package in "$@"; do
    dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
echo "Installing:$missing"
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $missing
