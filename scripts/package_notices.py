#!/usr/bin/env python3
"""Print the licence notices of everything that is compiled into one cargo package."""

import argparse
import json
import os
import re
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NOTICE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
RULE = "=" * 79

# Cargo counts these as tools of the build, but their content ends up in the library: OpenSSL
# itself, and the numbering plans that core/build.rs turns into tables.
COMPILED_IN_BY_BUILD_SCRIPTS = {"openssl-src", "phonenumber"}

# The licences of the C libraries inside crates: a file, or an archive and a file in it.
BUNDLED_FILES = {"openssl-src": "openssl/LICENSE.txt", "zstd-sys": "zstd/LICENSE"}
BUNDLED_ARCHIVES = {"libsodium-sys-stable": ("LATEST.tar.gz", "libsodium-stable/LICENSE")}

INTRODUCTION = """\
Third-party notices for {package}

It contains the Rust standard library (MIT OR Apache-2.0, by The Rust Project
Developers) and the crates below, with the C libraries that they bundle. The
source of each is published under its name and version in Rust's package
registry, and none is modified. The crates' licence files follow the list. For
a crate that ships none, the list names its authors, and the standard text of
its licence applies.
"""


@dataclass(frozen=True)
class Crate:
    name: str
    version: str
    licence: str
    authors: list[str]
    folder: Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package")
    parser.add_argument("--target", default="host-tuple", help="a Rust target, if not this one")
    parser.add_argument("--manifest-path", type=Path, default=ROOT / "Cargo.toml")
    args = parser.parse_args()
    crates = compiled_crates(args.manifest_path, args.package, args.target)
    # As bytes, since authors' names need UTF-8 whatever the locale.
    sys.stdout.buffer.write(notices(args.package, crates).encode())


def compiled_crates(manifest: Path, package: str, target: str) -> list[Crate]:
    """The crates of others whose code or data the package holds."""
    wanted = dependencies(manifest, package, target, "normal")
    for name, version in dependencies(manifest, package, target, "normal,build"):
        if name in COMPILED_IN_BY_BUILD_SCRIPTS:
            wanted.add((name, version))

    metadata = cargo(manifest, "metadata", "--format-version=1", f"--filter-platform={target}")
    known = {(each["name"], each["version"]): each for each in json.loads(metadata)["packages"]}
    crates = []
    for name, version in sorted(wanted):
        facts = known[name, version]
        is_ours = facts["source"] is None
        if is_ours:
            continue
        licence = facts["license"] or "see its licence file"
        folder = Path(facts["manifest_path"]).parent
        crates.append(Crate(name, version, licence, facts["authors"], folder))
    return crates


def dependencies(manifest: Path, package: str, target: str, edges: str) -> set[tuple[str, str]]:
    """Names and versions. `cargo metadata` alone would add what other packages' features need."""
    selection = [f"--package={package}", f"--target={target}", f"--edges={edges},no-proc-macro"]
    tree = cargo(manifest, "tree", *selection, "--prefix=none")
    return set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))


def cargo(manifest: Path, *arguments: str) -> str:
    program = os.environ.get("CARGO") or "cargo"
    common = ["--quiet", "--locked", "--color=never", f"--manifest-path={manifest}"]
    done = subprocess.run([program, *arguments, *common], stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit("cargo could not list the crates; its message is above")
    return done.stdout.decode()


def notices(package: str, crates: list[Crate]) -> str:
    """A list of the crates, and then each distinct text once, under the files that hold it."""
    lines = [INTRODUCTION.format(package=package)]
    holders: dict[str, list[str]] = {}
    for crate in crates:
        files = licence_files(crate)
        lines.append(f"  {crate.name} {crate.version}: {crate.licence}")
        if not files:
            authors = ", ".join(crate.authors) or f"the authors of {crate.name}"
            lines.append(f"      by {authors}")
        for name, content in files.items():
            text = content.decode(errors="replace").replace("\r\n", "\n").strip("\n")
            holders.setdefault(text, []).append(f"{crate.name} {crate.version}, {name}")
    for text, names in holders.items():
        lines += ["", RULE, *names, RULE, "", text]
    return "\n".join(lines) + "\n"


def licence_files(crate: Crate) -> dict[str, bytes]:
    paths = []
    for path in sorted(crate.folder.iterdir()):
        if NOTICE_FILE.match(path.name):
            paths += sorted(path.iterdir()) if path.is_dir() else [path]
    if crate.name in BUNDLED_FILES:
        paths.append(crate.folder / BUNDLED_FILES[crate.name])
    files = {str(path.relative_to(crate.folder)): path.read_bytes() for path in paths}
    if crate.name in BUNDLED_ARCHIVES:
        archive, member = BUNDLED_ARCHIVES[crate.name]
        files[member] = read_archived(crate.folder / archive, member)
    return files


def read_archived(archive: Path, member: str) -> bytes:
    with tarfile.open(archive) as opened:
        file = opened.extractfile(member)
        if file is None:
            sys.exit(f"{member} in {archive} is not a file")
        return file.read()


if __name__ == "__main__":
    main()
