"""Runs a script's functions as JSON lines ask: a name, and then arguments."""

import json
import os
import runpy
import sys
import traceback
from typing import Any


def serve(path: str) -> None:
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    functions: dict[str, Any] = runpy.run_path(path)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            reply = {"Result": functions[name](*arguments)}
        except Exception as error:
            reply = {"Error": f"{type(error).__name__}: {error}\n{traceback.format_exc(limit=-3)}"}
        print(json.dumps(reply), flush=True)


serve(sys.argv[1])
