#!/bin/sh
# Written by `verel install`, and removed by `verel uninstall`.

name=@NAME@ task=@TASK@ default_project=@DEFAULT_PROJECT@
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
updates='' options=''
[ "$task" != prepush ] || updates=$(cat) options=--stdin
replay() { [ -z "$updates" ] || printf '%s\n' "$updates"; }

# The hook that was here first. Many go by their own name, or use files beside them, so it runs
# from a folder of links that looks as this one did.
run_earlier() {
    links=$(mktemp -d "$here.XXXXXX" 2>/dev/null) || {
        "$here/$name.before-verel" "$@"
        return
    }
    echo '*' >"$links/.gitignore" # it may lie in the working tree
    for file in "$here"/* "$here"/.[!.]*; do
        [ ! -e "$file" ] || [ "$file" = "$here/.gitignore" ] || ln -s "$file" "$links"
    done
    for kept in "$here"/*.before-verel; do
        link=$links/$(basename -- "$kept" .before-verel)
        rm -f -- "$link" "$link.before-verel"
        if [ -L "$kept" ]; then cp -P "$kept" "$link"; else ln -s "$kept" "$link"; fi
    done
    "$links/$name" "$@"
    status=$?
    rm -f -- "$links/.gitignore"
    for written in "$links"/* "$links"/.[!.]*; do
        [ -L "$written" ] || [ ! -e "$written" ] || mv -- "$written" "$here"
    done
    rm -r -- "$links"
    return $status
}
[ ! -x "$here/$name.before-verel" ] || replay | run_earlier "$@" || exit

# prek starts in the folder that it was installed from, and its mark would stop any prek in a test.
if [ -n "${PREK_RUNNING_LEGACY-}" ]; then
    unset PREK_RUNNING_LEGACY
    cd -- "$(unset GIT_DIR GIT_WORK_TREE && git rev-parse --show-toplevel)" || exit
fi

projects=$(git config --get-all verel.project) || projects=$default_project
printf '%s\n' "$projects" | while IFS= read -r project; do
    [ -n "$project" ] || continue
    replay | sh "$here/verel-launch" "$task" --repo "$project" --if-present $options || exit
done
