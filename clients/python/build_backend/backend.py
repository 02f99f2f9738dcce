"""Builds the package with the standard library alone (PEP 517), so that installing it needs no index."""

import base64
import hashlib
import io
import tarfile
import zipfile
from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent
_SOURCE = _ROOT / "src"
_VERSION = "0.1.0"
_RELEASE = f"fsmount-{_VERSION}"
_METADATA = f"""\
Metadata-Version: 2.1
Name: fsmount
Version: {_VERSION}
Summary: Client for the workspaces that fsmount serves over HTTP
Requires-Python: >=3.10
"""
_WHEEL = """\
Wheel-Version: 1.0
Generator: fsmount
Root-Is-Purelib: true
Tag: py3-none-any
"""


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    files = {path.relative_to(_SOURCE).as_posix(): path.read_bytes() for path in _package_files()}
    return _write_wheel(wheel_directory, files)


def build_editable(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    return _write_wheel(wheel_directory, {"fsmount.pth": f"{_SOURCE}\n".encode()})


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"{_RELEASE}.tar.gz"
    with tarfile.open(Path(sdist_directory, name), "w:gz") as archive:
        for path in [_ROOT / "pyproject.toml", Path(__file__).resolve(), *_package_files()]:
            archive.add(path, f"{_RELEASE}/{path.relative_to(_ROOT).as_posix()}")
        info = tarfile.TarInfo(f"{_RELEASE}/PKG-INFO")
        info.size = len(_METADATA)
        archive.addfile(info, io.BytesIO(_METADATA.encode()))
    return name


def _package_files() -> list[Path]:
    return sorted([*_SOURCE.rglob("*.py"), *_SOURCE.rglob("py.typed")])


def _write_wheel(directory: str, files: dict[str, bytes]) -> str:
    info = f"{_RELEASE}.dist-info"
    files = files | {f"{info}/METADATA": _METADATA.encode(), f"{info}/WHEEL": _WHEEL.encode()}
    record = "".join(f"{path},sha256={_digest(data)},{len(data)}\n" for path, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    name = f"{_RELEASE}-py3-none-any.whl"
    with zipfile.ZipFile(Path(directory, name), "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, data in files.items():
            wheel.writestr(path, data)
    return name


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
