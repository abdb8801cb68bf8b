"""Answers /.well-known/matrix, with the public address for other servers too."""

import json
from typing import Any

from synapse.rest.well_known import ClientWellKnownResource
from twisted.web.resource import Resource
from twisted.web.static import Data


class WellKnown(Resource):  # type: ignore[misc,unused-ignore]
    def __init__(self, config: dict[str, str], api: Any) -> None:
        super().__init__()
        server = json.dumps({"m.server": config["server"]}).encode()
        self.putChild(b"server", Data(server, "application/json"))
        self.putChild(b"client", ClientWellKnownResource(api._hs))
