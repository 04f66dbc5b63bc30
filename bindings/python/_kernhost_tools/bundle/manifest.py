"""app.json, which says what an app is and holds."""

import hashlib
import json
import os
from importlib import metadata
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1


def running_app() -> Path:
    return Path(os.environ["KERNHOST_APP"])


def read_manifest(app: Path) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads((app / "app.json").read_text())
    return manifest


def packages_in(site: Path) -> list[dict[str, str]]:
    packages = []
    for record in sorted(site.glob("*.dist-info")):
        fields = metadata.PathDistribution(record).metadata
        stated = (fields.get("License-Expression") or fields.get("License") or "").strip()
        classifiers = fields.get_all("Classifier", [])
        classed = [each.rpartition(":: ")[2] for each in classifiers if each.startswith("License")]
        # Some packages put the whole text there.
        licence = stated if stated and "\n" not in stated else ", ".join(classed) or "see its text"
        packages.append({"name": fields["Name"], "version": fields["Version"], "licence": licence})
    return packages


def _described(file: Path, folder: Path) -> dict[str, Any]:
    with file.open("rb") as opened:
        checksum = hashlib.file_digest(opened, "sha256").hexdigest()
    return {"path": str(file.relative_to(folder)), "size": file.stat().st_size, "sha256": checksum}


def write_manifest(app: Path, **facts: Any) -> None:
    files = sorted(filter(Path.is_file, (app / "files").rglob("*")))
    manifest = {
        "version": FORMAT_VERSION,
        **facts,
        "files": [_described(file, app / "files") for file in files],
        "packages": packages_in(app / "site"),
    }
    (app / "app.json").write_text(json.dumps(manifest, indent=1) + "\n")
