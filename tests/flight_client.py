"""A querier written from docs/protocol.md, which shares no code with the extension.

It speaks the default protocol, `oprf`, with the `golomb` filter and keys of the kind `email`.
It needs pyarrow, rbcl (libsodium) and the `openssl` command.

    me = Identity(Path("identity"))  # the publisher gives `me.name` to psi.add_partner
    with Querier(me, "grpc+tls://bigco.example:7433", "sha256:...") as bigco:
        print(bigco.join("customers", ["ann@example.com"]))
"""

import ctypes
import json
import ssl
import struct
import subprocess
import tempfile
import uuid
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256, sha512
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
import rbcl
from pyarrow import flight

Json = dict[str, Any]

# rbcl bundles all of libsodium, but wraps only ristretto255.
SODIUM = rbcl._sodium

BATCH_KEYS = 16_384
FRAME = pa.schema([pa.field("payload", pa.binary(), nullable=False)])
HASH_TO_GROUP = b"HashToGroup-OPRFV1-\x00-ristretto255-SHA512"


class Untrusted(Exception):
    """The other side is not who was pinned, or does not keep to the protocol."""


class Refused(Exception):
    """The publisher failed a call, with this `psi-code`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


def ensure(condition: object, problem: str) -> None:
    if not condition:
        raise Untrusted(problem)


# Identities and signatures


def openssl(*args: str | Path, stdin: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *args], input=stdin, capture_output=True, check=True).stdout


def identity_of(certificate: bytes) -> str:
    """Of a certificate in DER."""
    key = openssl("x509", "-inform", "DER", "-pubkey", "-noout", stdin=certificate)
    return "sha256:" + sha256(openssl("pkey", "-pubin", "-outform", "DER", stdin=key)).hexdigest()


class Identity:
    """A P-256 key and its self-signed certificate, made in `folder` if they are not there."""

    def __init__(self, folder: Path) -> None:
        self.key, self.certificate = folder / "key.pem", folder / "certificate.pem"
        if not self.key.exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
            files = ["-keyout", str(self.key), "-out", str(self.certificate)]
            openssl("req", "-x509", "-subj", "/CN=psi", *new_key, *files)
        self.name = identity_of(ssl.PEM_cert_to_DER_cert(self.certificate.read_text()))


def verified(signed: bytes, signer: str) -> bytes:
    """The blob without its signature."""
    blob, spki, r, s = signed[:-155], signed[-155:-64], signed[-64:-32], signed[-32:]
    ensure("sha256:" + sha256(spki).hexdigest() == signer, "someone else signed the blob")
    der = b""
    for number in int.from_bytes(r, "big"), int.from_bytes(s, "big"):
        size = number.bit_length() // 8 + 1
        der += bytes([2, size]) + number.to_bytes(size, "big")
    with tempfile.TemporaryDirectory() as folder:
        key, signature = Path(folder, "key"), Path(folder, "signature")
        key.write_bytes(spki)
        signature.write_bytes(bytes([0x30, len(der)]) + der)
        check = ["-keyform", "DER", "-verify", str(key), "-signature", str(signature)]
        try:
            openssl("dgst", "-sha256", *check, stdin=b"psi/1/signed-blob" + sha256(blob).digest())
        except subprocess.CalledProcessError:
            raise Untrusted("the blob's signature does not match") from None
    return blob


# From a key to a fingerprint


def item_of(email: str) -> bytes | None:
    """None if the address is invalid."""
    canonical = email.strip().lower()
    sides = canonical.split("@")
    valid = len(sides) == 2 and all(sides) and not any(map(str.isspace, canonical))
    return sha256(canonical.encode()).digest() if valid else None


def hash_to_group(item: bytes) -> bytes:
    """RFC 9380's expand_message_xmd, for 64 bytes, and ristretto255's map."""
    label = HASH_TO_GROUP + bytes([len(HASH_TO_GROUP)])
    first = sha512(bytes(128) + item + b"\x00\x40\x00" + label).digest()
    return bytes(rbcl.crypto_core_ristretto255_from_hash(sha512(first + b"\x01" + label).digest()))


def times(scalar: bytes, element: bytes) -> bytes:
    valid = any(element) and rbcl.crypto_core_ristretto255_is_valid_point(element)
    # Some releases of libsodium ignore the top bit, which a canonical encoding never sets.
    ensure(valid and element[31] < 128, "an element is the identity, or not canonical")
    return bytes(rbcl.crypto_scalarmult_ristretto255(scalar, element))


def finalize(item: bytes, element: bytes) -> bytes:
    return sha512(b"\x00\x20" + item + b"\x00\x20" + element + b"Finalize").digest()


def fingerprint_of(tag: bytes) -> bytes:
    return sha256(b"psi/1/fingerprint" + tag).digest()[:16]


# Blobs


def read_blob(blob: bytes, part: str, dataset: str) -> tuple[dict[str, str], list[Json]]:
    """Its metadata and its rows."""
    table = pa.ipc.open_stream(blob).read_all()
    metadata = {name.decode(): value.decode() for name, value in table.schema.metadata.items()}
    ensure(metadata["format_version"] == "1", "the blob has an unknown format")
    ensure((metadata["part"], metadata["dataset"]) == (part, dataset), "it sent another blob")
    return metadata, table.to_pylist()


@lru_cache
def golomb_block(payload: bytes, slots: int, block: int) -> frozenset[int]:
    """The positions that one block of a part holds."""
    k, first_code = payload[0], 1 + 4 * slots
    start = struct.unpack_from("<I", payload, 1 + 4 * (block - 1))[0] if block else 0
    end = struct.unpack_from("<I", payload, 1 + 4 * block)[0]
    covering = payload[first_code + start // 8 : first_code + (end + 7) // 8]
    codes = (int.from_bytes(covering, "little") >> (start % 8)) % 2 ** (end - start)
    gaps = []
    while codes:
        zeros = (codes & -codes).bit_length() - 1
        codes >>= zeros + 1
        gaps.append((zeros << k) + codes % 2**k)
        codes >>= k
    return frozenset(accumulate(gaps))


@dataclass
class Version:
    """One version of a dataset, checked against its signed manifest."""

    dataset: str
    manifest: str
    parameters: Json
    payloads: dict[str, bytes]
    # The grant's, once a query has been charged.
    secret: bytes = b""

    def part(self, family: str, part_bits: int, fingerprint: bytes) -> bytes:
        number = int.from_bytes(fingerprint, "big") >> (128 - part_bits)
        return self.payloads[f"{family}-{number:05}"]

    def holds(self, tag: bytes) -> bool:
        """Whether the `golomb` filter has the tag."""
        layout, fingerprint = self.parameters["layout"], fingerprint_of(tag)
        part_bits, slots, bits = layout["part_bits"], layout["slots"], layout["bits"]
        payload = self.part("filter", part_bits, fingerprint)
        x = (int.from_bytes(fingerprint, "big") >> (16 - part_bits)) % 2**112
        block, wanted = divmod((x * slots) >> (112 - bits), 2**bits)
        return wanted in golomb_block(payload, slots, block)

    def record(self, tag: bytes) -> list[Json] | None:
        """The rows shared for the tag, or None if its record is missing or unreadable."""
        record_key = sha256(b"psi/1/record-key" + tag).digest()
        root = sha256(b"psi/1/grant-root" + self.secret + record_key).digest()
        padded, length, index = b"", 0, 0
        while len(padded) < 4 + length:
            if (cell := self.cell(root, index)) is None:
                return None
            padded, index = padded + cell, index + 1
            length = int.from_bytes(padded[:4], "little")
        names, lines = self.parameters["share"], padded[4 : 4 + length].splitlines()
        return [dict(zip(names, json.loads(line), strict=True)) for line in lines]

    def cell(self, root: bytes, index: int) -> bytes | None:
        cells = self.parameters["cells"]
        address = sha256(b"psi/1/cell-address" + root + index.to_bytes(4, "little")).digest()[:16]
        payload, width = self.part("cells", cells["part_bits"], address), cells["cell_bytes"]
        size = 16 + 24 + width + 16
        starts = range(0, len(payload), size)
        start = size * bisect_left(starts, address, key=lambda at: payload[at : at + 16])
        entry = payload[start : start + size]
        if entry[:16] != address:
            return None
        key, nonce, sealed = sha256(b"psi/1/cell-key" + root).digest(), entry[16:40], entry[40:]
        plain, length = ctypes.create_string_buffer(width), ctypes.c_ulonglong
        if SODIUM.crypto_aead_xchacha20poly1305_ietf_decrypt(
            plain, None, None, sealed, length(len(sealed)), address, length(16), nonce, key
        ):
            return None
        return plain.raw


class ReplyBox:
    """A key pair for one query, for which the publisher seals the grant's secret."""

    def __init__(self) -> None:
        self.public, self.private = ctypes.create_string_buffer(32), ctypes.create_string_buffer(32)
        SODIUM.crypto_box_keypair(self.public, self.private)

    def open(self, sealed: bytes, secret_id: str) -> bytes:
        secret, length = ctypes.create_string_buffer(32), ctypes.c_ulonglong(len(sealed))
        ensure(len(sealed) == 80, "the grant's secret has the wrong length")
        SODIUM.crypto_box_seal_open(secret, sealed, length, self.public, self.private)
        named = sha256(b"psi/1/grant-secret-id" + secret.raw).hexdigest()
        ensure(named == secret_id, "the grant's secret is not that of its cells")
        return secret.raw


# The wire


def certificate_of(url: str, pinned: str) -> bytes:
    """The server's certificate in PEM, if it is of the pinned key. Shows the server nothing."""
    address = urlsplit(url)
    certificate = ssl.get_server_certificate((address.hostname or "", address.port or 7433))
    shown = identity_of(ssl.PEM_cert_to_DER_cert(certificate))
    ensure(shown == pinned, f"the server is {shown}, not the pinned identity")
    return certificate.encode()


class LastCode(flight.ClientMiddlewareFactory):
    """Keeps the latest call's `psi-code`. pyarrow shows trailers only to middleware."""

    code: str | None = None

    def start_call(self, info: flight.CallInfo) -> flight.ClientMiddleware:
        self.code, factory = None, self

        class Reader(flight.ClientMiddleware):
            def received_headers(self, headers: dict[str, list[str]]) -> None:
                for value in headers.get("psi-code", []):
                    factory.code = json.loads(value)

        return Reader()


def control(**fields: object) -> bytes:
    return json.dumps({"format_version": 1, **fields}).encode()


def payloads_of(reader: flight.MetadataRecordBatchReader) -> Iterator[bytes]:
    for chunk in reader:
        [payload] = chunk.data["payload"].to_pylist()
        yield payload


class Querier(ExitStack):
    """A connection to one publisher, for one call at a time. Use it in a `with`."""

    def __init__(self, me: Identity, url: str, publisher: str) -> None:
        super().__init__()
        self.publisher, self.last = publisher, LastCode()
        self.client = flight.FlightClient(
            url,
            tls_root_certs=certificate_of(url, publisher),
            override_hostname="psi",
            cert_chain=me.certificate.read_text(),
            private_key=me.key.read_text(),
            middleware=[self.last],
        )
        self.callback(self.client.close)

    def offers(self, criteria: bytes = b"") -> list[Json]:
        with self.failures():
            offers = [json.loads(info.app_metadata) for info in self.client.list_flights(criteria)]
        ensure(all(offer["format_version"] == 1 for offer in offers), "an unknown format")
        return offers

    def join(self, dataset: str, emails: Iterable[str]) -> set[str]:
        """Those of `emails` that the dataset has."""
        version, tags = self.tags("join", dataset, emails)
        return {email for email, tag in tags.items() if version.holds(tag)}

    def match(self, dataset: str, emails: Iterable[str]) -> dict[str, list[Json]]:
        """The same, each with the rows that the publisher shares."""
        version, tags = self.tags("match", dataset, emails)
        shares = version.parameters["share"]
        held = {email: tag for email, tag in tags.items() if version.holds(tag)}
        found = {email: version.record(tag) if shares else [] for email, tag in held.items()}
        return {email: rows for email, rows in found.items() if rows is not None}

    def count(self, dataset: str, emails: Iterable[str]) -> int:
        """How many distinct keys match, in a dataset with `reveal = count`."""
        query_id = uuid.uuid4().hex
        version = self.download(query_id, "count", dataset, reveal="count")
        items = {item for item in map(item_of, emails) if item}
        blind = rbcl.crypto_core_ristretto255_scalar_random()
        unblind = rbcl.crypto_core_ristretto255_scalar_invert(blind)
        blinded = [times(blind, hash_to_group(item)) for item in items]
        answers = self.evaluate(query_id, "count", version, blinded)
        return sum(version.holds(times(unblind, answer) + bytes(32)) for answer in answers)

    def tags(
        self, operation: str, dataset: str, emails: Iterable[str]
    ) -> tuple[Version, dict[str, bytes]]:
        query_id = uuid.uuid4().hex
        version = self.download(query_id, operation, dataset, reveal="matches")
        items = {email: item for email in emails if (item := item_of(email))}
        blinds = {item: rbcl.crypto_core_ristretto255_scalar_random() for item in items.values()}
        blinded = [times(blind, hash_to_group(item)) for item, blind in blinds.items()]
        answers, tags = self.evaluate(query_id, operation, version, blinded), {}
        for (item, blind), answer in zip(blinds.items(), answers, strict=True):
            unblind = rbcl.crypto_core_ristretto255_scalar_invert(blind)
            tags[item] = finalize(item, times(unblind, answer))
        return version, {email: tags[item] for email, item in items.items()}

    def download(self, query_id: str, operation: str, dataset: str, reveal: str) -> Version:
        [offer] = self.offers(control(query_id=query_id, operation=operation, dataset=dataset))
        digest = offer["manifest"]

        def get(parts: list[str]) -> list[bytes]:
            ticket = control(query_id=query_id, dataset=dataset, manifest=digest, parts=parts)
            blobs, chunks = [], []
            with self.failures():
                for chunk in payloads_of(self.client.do_get(flight.Ticket(ticket))):
                    chunks.append(chunk)
                    if not chunk:
                        blobs.append(b"".join(chunks))
                        chunks.clear()
            ensure(len(blobs) == len(parts), "it sent too few or too many blobs")
            return blobs

        manifest = verified(get(["manifest"])[0], self.publisher)
        ensure(sha256(manifest).hexdigest() == digest, "the manifest is not the one offered")
        metadata, rows = read_blob(manifest, "manifest", dataset)
        parameters = json.loads(metadata["parameters"])
        spoken = {"protocol": "oprf", "kind": "email", "rules": {"email": "1"}}
        spoken |= {"filter": "golomb", "reveal": reveal, "public_key": None}
        for name, value in spoken.items():
            if (found := (metadata | parameters).get(name)) != value:
                raise NotImplementedError(f"the dataset's {name} is {found!r}, not {value!r}")

        rows = [row for row in rows if operation == "match" or row["part"].startswith("filter-")]
        payloads = {}
        for row, blob in zip(rows, get([row["part"] for row in rows]), strict=True):
            intact = (len(blob), sha256(blob).digest()) == (row["bytes"], row["sha256"])
            ensure(intact, f"{row['part']} is not as the manifest says")
            payload = payloads[row["part"]] = read_blob(blob, row["part"], dataset)[1][0]["payload"]
            ensure(sha256(payload).digest() == row["payload_sha256"], "a payload is altered")
        return Version(dataset, digest, parameters, payloads)

    def evaluate(
        self, query_id: str, operation: str, version: Version, blinded: list[bytes]
    ) -> list[bytes]:
        """Has the elements multiplied by the dataset's key. This is what is charged."""
        pin: Json = {"dataset": version.dataset, "manifest": version.manifest}
        cells, box = version.parameters.get("cells") if operation == "match" else None, ReplyBox()
        if cells:
            reply_to = {"address": box.public.raw.hex(), "secret_id": cells["secret_id"]}
            pin["sharing"] = {"reply_to": reply_to}
        command = control(query_id=query_id, operation=operation, keys=len(blinded), **pin)
        starts = range(0, len(blinded), BATCH_KEYS)
        requests = [b"".join(blinded[start : start + BATCH_KEYS]) for start in starts]
        with self.failures():
            writer, reader = self.client.do_exchange(flight.FlightDescriptor.for_command(command))
            with writer:
                received, answers = payloads_of(reader), []
                ensure(next(received, None) == b"", "the query was not accepted")
                if cells:
                    version.secret = box.open(next(received, b""), cells["secret_id"])
                if requests:
                    writer.begin(FRAME)
                for request in requests:
                    writer.write_batch(pa.record_batch([[request]], schema=FRAME))
                    if version.parameters["reveal"] == "matches":
                        answers.append(next(received, b""))
                answers.extend(received)
        ensure([*map(len, answers)] == [*map(len, requests)], "the answers have the wrong sizes")
        return [answer[at : at + 32] for answer in answers for at in range(0, len(answer), 32)]

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except (flight.FlightError, pa.ArrowException) as error:
            if self.last.code:
                raise Refused(self.last.code, str(error)) from None
            raise
