"""Stands in for `docker`, which has no engine here. The real Compose reads every file and every model."""

import json
import os
import subprocess
import sys
import time

arguments, real = sys.argv[2:], os.environ["REAL_COMPOSE"]
if "config" in arguments or "version" in arguments:
    os.execv(real, [real, *arguments])
call = {"arguments": arguments}
if "up" in arguments:
    config = [real, *arguments[: arguments.index("up")], "config", "--format", "json"]
    call["model"] = json.loads(subprocess.run(config, stdout=subprocess.PIPE, check=True).stdout)
with open(os.environ["DOCKER_CALLS"], "a") as log:
    print(json.dumps(call), file=log)
if os.environ.get("DOCKER_HANGS") in arguments:
    time.sleep(600)
sys.exit("the engine says no" if os.environ.get("DOCKER_FAILS") in arguments else 0)
