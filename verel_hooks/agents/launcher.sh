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
    CDPATH='' cd -- "$here@UP@" && launch hook --repo "$folder" "$@" --repo=.
) && exit

# The hook never ran. Status 2 blocks the agent, and 1 only warns the person. But to Cursor and
# Copilot, any failure before a tool is a refusal, and at a stop Copilot heeds only an answer.
is_copilot() { [ "$agent" != gemini ] && says '"timestamp": *"' && ! says '"permission_mode":'; }
agent=${3-}
case $1 in
    stop)
        says '"stop_hook_active": *false' || exit 1
        is_copilot || exit 2
        block='"decision": "block", "reason": "verel: the gate could not start. Tell the person."'
        echo "{$block, \"hookSpecificOutput\": {\"hookEventName\": \"Stop\", $block}}" && exit ;;
    pre-tool) # the cause may be a file that the agent has just broken, and must be able to mend
        tools='Read|Edit|Write|StrReplace|apply_patch|(read|write|create)_file|replace'
        says "\"tool_name\": *\"($tools|(multi_)?replace_string_in_file)\"" || exit 2
        says 'verel-waivers|tool\.verel|\.verel/|\.github/(hooks|copilot)/' && exit 2
        says '\.(git|claude|codex|cursor|gemini)/(settings|hooks|config|verel)' && exit 2
        says '"cursor_version":' && echo '{"permission": "allow"}' && exit
        is_copilot && exit ;;
esac
exit 1
