#!/bin/sh
# From pytest-verel: refuse the push of a fleet worker whose job was taken over.
updates=$(cat)

token_of() {
  git log -1 --format=%s "$1" -- 2>/dev/null | sed -n 's|^verel-fence/1 \([0-9]\{1,15\}\) .*|\1|p'
}

refuse() {
  echo "verel: $1" >&2
  exit 1
}

while read -r _ new ref; do
  case $new in *[!0]*) ;; *) continue ;; esac # anyone may tidy up
  case $ref in
  refs/verel/fleet/*)
    token=$(token_of "$new")
    held=$(token_of "$ref")
    [ "${token:--1}" -ge "${held:-0}" ] || refuse "stale token ${token:-none} for $ref, which is at $held"
    ;;
  refs/heads/fleet/*)
    fence=refs/verel/${ref#refs/heads/}
    if git show-ref --quiet --verify "$fence"; then
      printf '%s\n' "$updates" | awk -v ref="$fence" '$3 == ref && $2 !~ /^0+$/ { n++ } END { exit !n }' ||
        refuse "$ref moves only together with its fence, $fence"
    fi
    ;;
  esac
done <<END
$updates
END

if [ -x "$0.before-verel" ]; then
  printf '%s\n' "$updates" | "$0.before-verel"
fi
