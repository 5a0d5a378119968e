#!/bin/sh
# Compiles profile.bpf.c to the object that fswhy embeds.
#   build.sh           replace profile.bpf.o
#   build.sh --check   fail unless profile.bpf.o is what the source compiles to
# The bytes depend on the compiler's version, so that is fixed; set CLANG and STRIP to try another.
set -eu
cd "$(dirname "$0")"
built=$(mktemp)
trap 'rm -f "$built"' EXIT

"${CLANG:-clang-14}" -target bpfel -mcpu=v3 -O2 -g -Wall -Wextra -Werror -nostdinc \
    -fdebug-compilation-dir=. -c profile.bpf.c -o "$built"
# The loader needs BTF, which stays, and not DWARF.
"${STRIP:-llvm-strip-14}" --strip-debug "$built"

case "${1:-}" in
"") cat "$built" >profile.bpf.o ;;
--check) cmp "$built" profile.bpf.o || { echo "profile.bpf.o is stale: run $0" >&2; exit 1; } ;;
*) echo "usage: $0 [--check]" >&2; exit 2 ;;
esac
