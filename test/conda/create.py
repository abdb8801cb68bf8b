"""Installs packages from conda-forge in a folder, on a machine without micromamba, mamba or conda.

The work is done by py-rattler, which this script first installs from PyPI, next to that folder.
"""

import argparse
import asyncio
import importlib.util
import os
import subprocess
import sys
import tempfile

OLDEST_PYTHON = (3, 10)


def pip_command(scratch: str) -> "list[str]":
    """Returns the command that runs pip. Debian's Python comes with neither pip nor ensurepip."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    if importlib.util.find_spec("ensurepip"):
        subprocess.check_call([sys.executable, "-m", "venv", scratch])
        return [os.path.join(scratch, "bin", "python"), "-m", "pip"]
    sys.exit(
        f"{sys.executable} has neither pip nor venv. Install one of them, "
        "as with `apt-get install python3-pip`, or install micromamba."
    )


def install_rattler(pin: str, folder: str) -> None:
    """Fills the folder in one step, so that an interrupted download leaves none."""
    parent = os.path.dirname(folder)
    os.makedirs(parent, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        target = os.path.join(scratch, "target")
        command = pip_command(os.path.join(scratch, "venv"))
        options = ["--quiet", "--disable-pip-version-check", "--only-binary=:all:", "--target", target]
        # Its warning to root is about the system's packages, which --target leaves alone.
        quiet = {**os.environ, "PIP_ROOT_USER_ACTION": "ignore"}
        if subprocess.call([*command, "install", *options, pin], env=quiet) != 0:
            sys.exit(f"pip could not install {pin}. Fix what it says above, or install micromamba.")
        os.rename(target, folder)


async def create(prefix: str, packages: "list[str]") -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        packages,
        virtual_packages=rattler.VirtualPackage.detect(),
        channel_relations="disabled",
    )
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rattler", required=True, help="the version of py-rattler")
    parser.add_argument("--prefix", required=True, help="the folder to install in")
    parser.add_argument("packages", nargs="+", metavar="NAME=VERSION")
    args = parser.parse_args()
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(
            f"{sys.executable} is older than Python {OLDEST_PYTHON[0]}.{OLDEST_PYTHON[1]}. "
            "Name a newer one with `make PYTHON=...`, or install micromamba."
        )

    prefix = os.path.abspath(args.prefix)
    library = os.path.join(os.path.dirname(prefix), f"rattler-{args.rattler}")
    if not os.path.isdir(library):
        install_rattler(f"py-rattler=={args.rattler}", library)
    sys.path.insert(0, library)
    status = 0
    try:
        asyncio.run(create(prefix, args.packages))
    except Exception as error:  # noqa: BLE001 - py-rattler's errors have no base of their own.
        print(f"Cannot install {' '.join(args.packages)} from conda-forge: {error}", file=sys.stderr, flush=True)
        status = 1
    # py-rattler's threads can crash an interpreter that is shutting down, so skip that.
    os._exit(status)


if __name__ == "__main__":
    main()
