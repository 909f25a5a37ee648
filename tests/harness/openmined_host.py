"""The real openmined.psi, in its own environment: one call, from JSON to JSON."""

import json
import sys
from typing import Any

import private_set_intersection.python as psi


def run(job: dict[str, Any]) -> Any:
    def parsed(kind: Any, name: str) -> Any:
        return kind.FromString(bytes.fromhex(job[name]))

    role = psi.server if job["call"] in ("setup", "respond") else psi.client
    party = role.CreateFromKey(bytes.fromhex(job["key"]), job["reveal"])
    if job["call"] == "setup":
        shape = getattr(psi.DataStructure, job["shape"])
        message = party.CreateSetupMessage(job["fpr"], job["query_keys"], job["items"], shape)
    elif job["call"] == "request":
        message = party.CreateRequest(job["items"])
    elif job["call"] == "respond":
        message = party.ProcessRequest(parsed(psi.Request, "request"))
    else:
        find = party.GetIntersection if job["reveal"] else party.GetIntersectionSize
        return find(parsed(psi.ServerSetup, "setup"), parsed(psi.Response, "response"))
    return message.SerializeToString().hex()


if __name__ == "__main__":
    json.dump(run(json.load(sys.stdin)), sys.stdout)
