"""What the tests of the fleet share."""

import tomlkit

from support.projects import Project


def write_plan(file, *tasks, **settings):
    file.write_text(tomlkit.dumps({**settings, "task": list(tasks)}))
    return file


def task(name, run=None, *deps, **more):
    return {"id": name, "run": run or f"echo {name} > {name}.txt", "deps": list(deps), **more}


def states(result):
    assert result["error"] is None, result["error"]
    return {each["id"]: each["state"] for each in result["tasks"]}


def entry(result, name):
    return next(each for each in result["tasks"] if each["id"] == name)


def files_at(project, ref):
    return {
        name for name in project.git("ls-tree", "-r", "--name-only", ref).split() if ".txt" in name
    }


def with_remote(project, folder):
    """Its `main` is pushed to a new bare repository, which is its `origin`."""
    project.git("clone", "--bare", "--quiet", ".", folder)
    project.git("remote", "add", "origin", folder)
    return Project(folder)
