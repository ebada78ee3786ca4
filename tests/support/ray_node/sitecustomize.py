"""Every Python process of a test node loads this. It hides the caller's files, as another machine would."""

import json
import os
import sys

HIDDEN, VISIBLE = (tuple(json.loads(os.environ[name])) for name in ("NODE_HIDDEN", "NODE_VISIBLE"))


def refuse_hidden(event, arguments):
    if event in ("open", "os.listdir", "os.scandir", "os.chdir", "os.mkdir", "ctypes.dlopen"):
        path = os.fsdecode(arguments[0]) if isinstance(arguments[0], str | bytes | os.PathLike) else ""
        if path.startswith(HIDDEN) and not path.startswith(VISIBLE):
            raise PermissionError(f"{path} is on another machine")


sys.addaudithook(refuse_hidden)
