"""What the .deb has that the tarball has not."""

import hashlib
from email.utils import formatdate

from packages.archives import File, Files, gzipped
from packages.contents import DOC, ROOT, Product, filled

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
MAINTAINER = "The kernhost authors <maintainers@kernhost.invalid>"
FOLDER = ROOT / "config/package/debian"


def debian_name(product: Product) -> str:
    return f"kernhost_{product.version}_{ARCHITECTURES[product.architecture]}.deb"


def with_debian_files(installed: Files, product: Product, time: int) -> Files:
    """All the package's files, by path from the root."""
    changelog = (
        f"kernhost ({product.version}) unstable; urgency=medium\n\n"
        f"  * Version {product.version}.\n\n"
        f" -- {MAINTAINER}  {formatdate(time).replace('-0000', '+0000')}\n"
    )
    files = installed | {
        f"{DOC}/changelog.gz": File(gzipped(changelog.encode())),
        f"{DOC}/copyright": File.read(FOLDER / "copyright"),
        "share/lintian/overrides/kernhost": File.read(FOLDER / "lintian-overrides"),
    }
    # Debian wants libraries without the executable bit.
    return {
        f"usr/{name}": File(file.data) if ".so" in name.rpartition("/")[2] else file
        for name, file in files.items()
    }


def control_files(files: Files, product: Product) -> Files:
    control = filled(
        "debian/control.in",
        version=product.version,
        architecture=ARCHITECTURES[product.architecture],
        maintainer=MAINTAINER,
        size=str(sum(-(-len(file.data) // 1024) for file in files.values())),
    )
    sums = "".join(
        f"{hashlib.md5(files[name].data, usedforsecurity=False).hexdigest()}  {name}\n"
        for name in sorted(files)
    )
    scripts = {
        name: File((FOLDER / name).read_bytes(), executable=True)
        for name in ("postinst", "prerm", "postrm")
    }
    return scripts | {"control": File(control.encode()), "md5sums": File(sums.encode())}
