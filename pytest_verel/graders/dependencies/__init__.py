"""What a type checker reads besides the project's inputs, and whether the change replaced it.

The base can only be checked with today's packages and today's ignored files. Where the change may
have replaced one, the base is checked once more with a placeholder in its place, in which every
name has any type. A finding that is still there is debt. One that goes away is new.

`pins` reads the versions that a project asks for, and `generated` finds the ignored modules that a
change regenerates. `python` and `node` make the placeholders.
"""
