"""A scripted model for memory."""

import json
import re


class Scripted:
    """It gives one reply, which may be a function of what it is shown."""

    def __init__(self, reply):
        self.reply, self.shown = reply, []

    def __call__(self, messages):
        self.shown.append(messages[-1]["content"])
        reply = self.reply(self.shown[-1]) if callable(self.reply) else self.reply
        return reply if isinstance(reply, str) else json.dumps(reply)


def finding(*facts):
    """Each fact is a subject, a predicate, a text and perhaps a kind."""
    keys = ("subject", "predicate", "text", "kind")
    return Scripted({"facts": [dict(zip(keys, fact, strict=False)) for fact in facts]})


def answering(text, *cited):
    """It names the records whose lines end with these values."""

    def reply(shown):
        lines = re.findall(r"(?m)^- (\w{12}) (.*)", shown)
        return {"answer": text, "used": [name for name, line in lines if line.endswith(cited)]}

    return Scripted(reply)
