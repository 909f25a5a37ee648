#!/usr/bin/env python3
"""Make psi.html and the JavaScript package from the querier's WebAssembly."""

import argparse
import base64
import gzip
import hashlib
import html
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from string import Template

import tomllib

ROOT = Path(__file__).resolve().parents[1]
BROWSER = ROOT / "browser"
MAX_PAGE_BYTES = 10_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("output", type=Path, help="the folder for both")
    args = parser.parse_args()
    version = tomllib.loads(read(ROOT / "Cargo.toml"))["workspace"]["package"]["version"]
    list_notices = [sys.executable, str(ROOT / "scripts" / "package_notices.py")]
    notices = output_of([*list_notices, "psi-browser", "--target=wasm32-wasip1"])

    page = assemble_page(args.program, version, notices).encode()
    if len(page) >= MAX_PAGE_BYTES:
        sys.exit(f"The page has {len(page):,} bytes, and must stay under {MAX_PAGE_BYTES:,}.")
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "psi.html").write_bytes(page)
    pack(args.program, version, notices, args.output / f"psi-querier-{version}.tgz")


def assemble_page(program: Path, version: str, notices: str) -> str:
    script = bundle(BROWSER / "page" / "main.ts")
    style = read(BROWSER / "page" / "page.css")
    return Template(read(BROWSER / "page" / "page.html")).substitute(
        policy=content_security_policy(script, style),
        style=style,
        script=script,
        worker=bundle(BROWSER / "page" / "worker" / "main.ts"),
        program=base64.encodebytes(gzip.compress(program.read_bytes(), mtime=0)).decode(),
        version=version,
        notices=html.escape(f"{read(ROOT / 'LICENSE')}\n{notices}"),
    )


def bundle(entry: Path) -> str:
    """Not minified, so that anyone can read what the page does."""
    return output_of(["esbuild", "--bundle", "--target=es2022", str(entry.relative_to(ROOT))])


def content_security_policy(script: str, style: str) -> str:
    """A worker that is made from a blob is bound by the same policy."""
    directives = [
        "default-src 'none'",
        f"script-src {hash_source(script)} 'wasm-unsafe-eval'",
        f"style-src {hash_source(style)}",
        "worker-src blob:",
        # These two do not fall back to default-src.
        "form-action 'none'",
        "base-uri 'none'",
    ]
    return "; ".join(directives)


def hash_source(inline: str) -> str:
    digest = hashlib.sha256(inline.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


def pack(program: Path, version: str, notices: str, archive: Path) -> None:
    """The archive is what `npm install` takes."""
    with tempfile.TemporaryDirectory() as scratch:
        output_of(["tsc", "--project", str(BROWSER), "--declaration", "--outDir", scratch])
        package = Path(scratch) / "js"
        manifest = Template(read(BROWSER / "js" / "package.json")).substitute(version=version)
        (package / "package.json").write_bytes(manifest.encode())
        (package / "NOTICES.txt").write_bytes(notices.encode())
        shutil.copyfile(program, package / "querier.wasm")
        shutil.copyfile(ROOT / "LICENSE", package / "LICENSE")
        with tarfile.open(archive, "w:gz") as opened:
            opened.add(package, "package")


def output_of(command: list[str]) -> str:
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode:
        sys.exit(f"{done.stdout}{command[0]} failed")
    return done.stdout


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


if __name__ == "__main__":
    main()
