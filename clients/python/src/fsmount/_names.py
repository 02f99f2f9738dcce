"""Namespace templates, by Agno's rules. The server lowercases and encodes the name that results."""

import re
import unicodedata
from collections.abc import Mapping

from .errors import InvalidPathError

_PLACEHOLDER = re.compile(r"\{(user_id|agent_id|team_id)\}")
_FORBIDDEN = re.compile(r"[\\\x00-\x1f\x7f-\x9f\ud800-\udfff{}]")
_MAX_LENGTH, _MAX_SEGMENTS, _MAX_SEGMENT_LENGTH = 512, 16, 128


def check_template(template: str) -> str:
    """Returns a template or a plain name that is well formed."""
    if "}{" in template:
        raise InvalidPathError(f"bad namespace {template!r:.80}: two placeholders may not touch")
    _clean(_PLACEHOLDER.sub("x", template), f"namespace {template!r:.80}")
    return template


def fill(template: str, values: Mapping[str, object]) -> str:
    """Fills the placeholders whose value is not None, and leaves the rest."""

    def segment(match: re.Match[str]) -> str:
        value = values[match[1]]
        if value is None:
            return match[0]
        what = f"{match[1]} {value!r:.80}"
        if not isinstance(value, str) or "/" in value:
            raise InvalidPathError(f"bad {what}: it must be a string with no slash")
        return _clean(value, what)

    return _PLACEHOLDER.sub(segment, template)


def plain_name(template: str) -> str:
    """Returns the name of a template that has no placeholder left."""
    if unbound := _PLACEHOLDER.search(template):
        raise InvalidPathError(f"namespace {template!r:.80} has no value for {unbound[0]}: give one to resolve()")
    return _clean(template, f"namespace {template!r:.80}")


def _clean(text: str, what: str) -> str:
    name = re.sub("/+", "/", unicodedata.normalize("NFC", text)).removeprefix("/")
    segments = name.split("/")
    if _FORBIDDEN.search(name):
        cause = "it must be Unicode text with no backslash, control character, or brace outside a placeholder"
    elif any(segment in ("", ".", "..") for segment in segments):
        cause = "it may not be empty, end in a slash, or have . or .. as a segment"
    elif len(name) > _MAX_LENGTH or len(segments) > _MAX_SEGMENTS or max(map(len, segments)) > _MAX_SEGMENT_LENGTH:
        cause = f"it may have {_MAX_LENGTH} characters, in {_MAX_SEGMENTS} segments of up to {_MAX_SEGMENT_LENGTH}"
    else:
        return name
    raise InvalidPathError(f"bad {what}: {cause}")
