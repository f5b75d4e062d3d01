#!/bin/sh
# Written by `verel install --agent`, and removed by `verel uninstall`. Commit it with the settings
# beside it. It starts `verel hook` in the project's own environment.

launch() {
@LAUNCH@
}

folder=.
[ "$1" != --repo ] || { folder=$2 && shift 2; }
shift
case $0 in */*) here=${0%/*} ;; *) here=$(dirname -- "$0") ;; esac
input=$(cat)
says() { printf '%s' "$input" | grep -Eq "$1"; }

printf '%s' "$input" | (
    CDPATH='' cd -- "$here/.." && launch hook --repo "$folder" "$@" --repo=.
) && exit

# The hook never ran. Status 2 blocks the agent, and 1 only warns the person.
case $1 in
    stop) says '"stop_hook_active": *false' && exit 2 ;;
    pre-tool) # the cause may be a file that the agent has just broken, and must be able to mend
        says '"tool_name": *"(Read|Edit|Write|apply_patch|read_file|write_file|replace)"' || exit 2
        says 'verel-waivers|tool\.verel|\.(verel|git|claude|codex|cursor|gemini)/(se|ho|co|ve|re)' && exit 2 ;;
esac
exit 1
