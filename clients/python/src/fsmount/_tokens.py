"""Bearer tokens, as `fsmount token` makes them."""

import base64
import hmac
import json
import math
import time
from typing import Literal

from ._names import plain_name

_MIN_SECRET_BYTES = 32


def make_token(
    secret: str | bytes,
    namespace: str,
    *,
    prefix: bool = False,
    access: Literal["read", "write", "admin"] = "write",
    ttl: float = 3600,
) -> str:
    """Signs a token that lasts `ttl` seconds, for one namespace or, with `prefix`, for it and all under it."""
    key = secret.encode() if isinstance(secret, str) else secret
    if len(key) < _MIN_SECRET_BYTES:
        raise ValueError(f"the secret must be the server's, which has at least {_MIN_SECRET_BYTES} bytes")
    plain_name(namespace.removesuffix("/") if prefix else namespace)
    claims = {"prefix" if prefix else "namespace": namespace, "access": access, "exp": math.ceil(time.time() + ttl)}
    signed = b".".join(_encode(json.dumps(part).encode()) for part in ({"alg": "HS256", "typ": "JWT"}, claims))
    return (signed + b"." + _encode(hmac.digest(key, signed, "sha256"))).decode()


def _encode(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")
