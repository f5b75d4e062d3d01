#!/bin/sh
# Start pytest-verel, from the root of a repository: the project's own, or else one installed apart.
#
#   launch.sh COMMAND [--repo DIR] [--command "uv run"] [ARGUMENTS]
#
# A shell script, because an editor's commit may have no suitable Python on its PATH.

# An agent waits for this before every tool call, so git is asked only once where that will do.
recorded=$(git config --get-regexp '^verel\.(command|python)$') command=''
case $recorded in
    *verel.command*) command=$(git config verel.command) recorded=$(git config verel.python) ;;
    *) recorded=${recorded##*verel.python } ;;
esac
main_worktree=$PWD
if [ ! -d .git ] || [ -n "${GIT_DIR-}${GIT_COMMON_DIR-}" ]; then
    main_worktree=$(git rev-parse --path-format=absolute --git-common-dir)/..
fi

task=$1 root=$PWD project=.
shift
while [ $# -gt 0 ]; do
    case $1 in
        --repo=*) project=${1#*=} ;;
        --command=*) command=${1#*=} ;;
        --repo) project=${2?--repo needs a folder} && shift ;;
        --command) command=${2?--command needs a command} && shift ;;
        *) break ;;
    esac
    shift
done

# With these, a git that the command starts to fetch a dependency would write to this repository.
[ -z "${GIT_INDEX_FILE-}" ] || export VEREL_INDEX_FILE="$GIT_INDEX_FILE"
unset GIT_INDEX_FILE GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR CDPATH
if [ -d "$project" ]; then cd -- "$project" || exit 2; else set -- "--repo=$project" "$@"; fi

# 127 is also what the shell says of a program that it cannot find.
start='import sys
sys.path[:] = filter(None, sys.path)
try:
    from verel_hooks.cli import main
except ModuleNotFoundError as error:
    sys.exit(127 if error.name == "verel_hooks" else "verel: error: %s" % error)
sys.exit(main())'

tried=
try() {
    python=$1
    shift
    command -v "$python" >/dev/null || return 0
    "$python" -c "$start" "$task" "$@"
    status=$?
    [ $status -eq 127 ] || exit $status
    tried="${tried:+$tried, }$python"
}

if [ -n "$command" ]; then
    eval "$command"' python -c "$start" "$task" "$@"'
    status=$?
    if [ $status -eq 127 ] && [ -x "$recorded" ]; then
        eval "$command"' "$recorded" -c "$start" "$task" "$@"'
        status=$?
    fi
    [ $status -eq 127 ] || exit $status
    tried="\`$command python\`, if there is such a command"
else
    for active in "${VIRTUAL_ENV-}" "${CONDA_PREFIX-}"; do
        [ -z "$active" ] || try "$active/bin/python" "$@"
    done
    lacking=$tried
    for home in "$PWD" "$root" "$main_worktree/$project" "$main_worktree"; do
        for python in .venv/bin/python .venv/Scripts/python.exe venv/bin/python; do
            [ "$tried" != "$lacking" ] || try "$home/$python" "$@"
        done
    done
    # One that is installed apart finds the project's environment, and runs the tests there.
    [ -z "$recorded" ] || try "$recorded" "$@"
    ! command -v verel >/dev/null || exec verel "$task" "$@"
    [ -n "$tried" ] || for python in python python3; do try "$python" "$@"; done
fi

cat >&2 <<END
verel: error: pytest-verel is not installed in the project's environment (tried: ${tried:-no Python}).
  Add it beside pytest there:       pip install /path/to/pytest-verel   (or its git URL)
  Or install it apart:              uv tool install /path/to/pytest-verel
  Or say how to reach that place:   git config verel.command "uv run"
END
exit 2
