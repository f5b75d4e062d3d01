#!/bin/sh
# Written by `verel install`, and removed by `verel uninstall`.

name=@NAME@ task=@TASK@ default_project=@DEFAULT_PROJECT@
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
updates='' options=''
[ "$task" != prepush ] || updates=$(cat) options=--stdin
replay() { [ -z "$updates" ] || printf '%s\n' "$updates"; }

# The hook that was here first. Many go by their own name, or look for files beside them, so it
# runs from a folder of links that looks as this one did.
earlier=$here/$name.before-verel
if [ -x "$earlier" ]; then
    if links=$(mktemp -d "$here.XXXXXX" 2>/dev/null); then
        echo '*' >"$links/.gitignore"
        ln -s "$here"/* "$links"
        for kept in "$here"/*.before-verel; do
            link=$links/$(basename -- "$kept" .before-verel)
            rm -f -- "$link" "$link.before-verel"
            if [ -L "$kept" ]; then cp -P "$kept" "$link"; else ln -s "$kept" "$link"; fi
        done
        earlier=$links/$name
    fi
    replay | "$earlier" "$@"
    status=$?
    [ -z "$links" ] || rm -r -- "$links"
    [ $status -eq 0 ] || exit $status
fi

projects=$(git config --get-all verel.project) || projects=$default_project
printf '%s\n' "$projects" | while IFS= read -r project; do
    [ -d "$project" ] || continue # it is on another branch
    replay | sh "$here/verel-launch" "$task" --repo "$project" $options || exit
done
