"""Tables of programs by what they do. A program in none of them is local work."""

from verel_hooks.gateway.tool_rules import word_set

#: They write to no file that is named to them. Test runners and checkers are among them.
HARMLESS = word_set("""
    : [ [[ true false test echo printf read cd pushd popd pwd set shopt wait sleep exit return
    break continue shift umask ulimit type which whereis hash deactivate
    cat tac head tail less more bat nl wc grep egrep fgrep rg ag ack fd ls tree stat file du df
    basename dirname realpath readlink diff cmp comm sort uniq cut tr paste column fold rev seq expr
    bc jq xxd od hexdump strings base64 md5sum sha1sum sha256sum mktemp mkdir
    date id whoami hostname uname nproc free uptime ps pgrep lsof printenv locale tput clear man
    pytest py.test unittest doctest coverage tox nox mutmut mypy dmypy pyright basedpyright ty
    pylint flake8 bandit lint-imports pydoc py_compile compileall json.tool pdb cProfile timeit
    jest vitest mocha tsc shellcheck actionlint yamllint codespell
""")
#: They rewrite files, but keep their meaning, or they only build or install.
TIDYING = word_set("""
    ruff black isort autoflake autopep8 pyupgrade yapf prettier eslint gofmt rustfmt clang-format
    venv virtualenv ensurepip build pip-compile pip-sync cc gcc g++ clang cmake ninja meson cython
    sphinx-build tar unzip zip gzip gunzip patch
""")
#: They may change any file that is named to them.
WRITERS = word_set("tee touch chmod truncate mv sponge dos2unix ed ex vi vim nvim nano sd rename")
#: They change the last file that is named to them.
COPIERS = word_set("cp ln install")
REMOVERS = word_set("rm rmdir unlink")
DESTROYERS = word_set("""
    shred dd mkfs wipefs fdisk parted shutdown reboot halt poweroff pkill killall dropdb userdel
""")
INTERPRETERS = word_set("python pypy ipython node ruby perl awk gawk")
SHELLS = word_set("sh bash zsh dash ksh fish")
TASK_RUNNERS = word_set("make just task invoke inv poe rake doit")
#: Their first argument says what they do.
MANAGERS = word_set("""
    pip pipx uv poetry pdm pipenv hatch rye pixi conda mamba micromamba npm pnpm yarn bun cargo go
    pre-commit prek mkdocs flit
""")
#: In the name of a task or a script.
SHIPPING_VERBS = word_set("deploy release publish push upload destroy ship promote teardown")
WIPING_WORDS = word_set("dropdb resetdb reset flush wipe nuke")
CHECKING_WORDS = word_set("test tests pytest check checks lint pre typecheck mypy coverage cov ci")
#: They act on other machines, where these verbs cannot be undone either.
OPERATORS = word_set("""
    terraform tofu terragrunt pulumi kubectl oc helm cdk sam serverless aws gcloud az fly flyctl
    heroku vercel netlify wrangler twine gsutil s3cmd railway
""")
OPERATING_VERBS = word_set("""
    apply up upgrade downgrade install replace patch scale drain import taint sync upload prune
""")
#: Their verbs tell whether they only read.
CLIENTS = OPERATORS | word_set("gh glab docker docker-compose podman jj gt hub sl hg svn arc tea")
CLIENTS_READING = word_set("""
    plan preview validate fmt logs log ps images checks check watch version lint
    download checkout clone init template synth build
""")
#: Their verb comes after one of these.
CLIENTS_GROUPS = word_set("""
    compose container image volume network system rollout config state workspace stack repo
""")
#: They send files or messages to other machines.
SENDERS = word_set("scp sftp ftp lftp rclone mail sendmail mutt ansible ansible-playbook fab")
HTTP_CLIENTS = word_set("curl wget http https xh")
#: With one of these, any program hands work on, as in `jj commit` or `gt submit`.
DELIVERING_VERBS = word_set("commit submit land pr")
#: They destroy something local, unless the program is one that acts on other machines.
DESTROYING_VERBS = word_set("""
    delete destroy drop rm rmdir remove purge wipe truncate reset kill rollback erase prune flush
    downgrade
""")
#: Those of `docker run` and `exec` that take a value.
CONTAINER_OPTIONS = word_set("""
    -e -u -w -v -p --env --env-file --user --workdir --volume --publish --name --network --mount
    --entrypoint --platform
""")
DATABASES = word_set("psql mysql mariadb sqlite3 mongosh redis-cli")

#: They run the command that follows. Each has the options that take a value.
WRAPPERS = {
    **dict.fromkeys(word_set("command builtin nohup setsid coproc noglob xvfb-run"), ""),
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group",
    "doas": "-u",
    "env": "-u -C --unset --chdir",
    "exec": "-a",
    "time": "-f -o",
    "nice": "-n",
    "ionice": "-c -n",
    "stdbuf": "-i -o -e",
    "timeout": "-s -k --signal --kill-after",
    "xargs": "-a -d -E -I -L -n -P -s",
    "npx": "-p --package",
    "uvx": "--from --with --python -p",
    #: For `uv run`, `poetry run` and their like.
    "run": "--with --with-requirements --python -p --extra --group --only-group --package "
    "--project --directory --env-file -n --name --prefix -e --environment -C",
}
