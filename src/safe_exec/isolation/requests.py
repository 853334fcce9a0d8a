"""Tells what a client sent from what authentication established."""

import re
from collections.abc import Sequence

from safe_exec.isolation.code import Parameter, Scope, Text
from safe_exec.isolation.names import vocabulary, words

_REQUESTS = vocabulary("request req r c ctx event")
_INPUTS = vocabulary(
    "args get post query params queryparams pathparams matchinfo viewargs body json getjson data form values headers"
    " header meta cookies cookie url formvalue postformvalue pathvalue param postform queryparam getheader"
    " getparameter querystringparameters pathparameters nexturl"
)
_MARKS = re.compile(
    r"@(RequestParam|RequestHeader|RequestBody|PathVariable|PathParam|QueryParam|HeaderParam|CookieValue|Query|Param"
    r"|Body|Headers)\b|(Query|Header|Path|Body|Form|Cookie)\("
)
_ROUTES = vocabulary("route get post put patch delete")


def reads_request(path: Sequence[str]) -> bool:
    plain = ["".join(words(name)) for name in path]
    for position, name in enumerate(plain[:-1]):
        follows = plain[position + 1]
        if name in _REQUESTS and follows in _INPUTS:
            # c.Get and event.data are a framework's own storage.
            return name in ("request", "req") or follows not in ("get", "data", "values", "meta", "args")
    return plain[0] == "searchparams" or plain[:2] in (["mux", "vars"], ["chi", "urlparam"])


def is_request_parameter(function: Scope, parameter: Parameter) -> bool:
    if _MARKS.search(parameter.marks):
        return True
    is_route = any(
        each.method in _ROUTES and each.args and isinstance(each.args[0], Text) and each.args[0].value[:1] in "/"
        for each in function.decorators
    )
    return is_route and "Depends" not in parameter.marks and parameter.name not in ("request", "user", "current_user")
