"""The data that every system gets, and the measurements that several sections share."""

import random
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import duckdb

from bench.measure import BenchError, Sample, cheapest
from bench.peers import Phases, openmined, secretflow
from tests.harness import ENGINES, DuckDbParty, Pair, Party, literal

PUBLISHER_KEYS = 1 << 20
QUERIER_KEYS = 11_041


def read_csv(path: Path) -> str:
    options = "header = true, auto_detect = false, columns = {email: 'VARCHAR'}"
    return f"SELECT * FROM read_csv({literal(path)}, {options})"


class Workload:
    """Two CSV files of e-mail addresses in random order. Half of the querier's are shared.

    Databases and peers start on first use, so a section pays only for what it reads.
    """

    def __init__(self, folder: Path, scale: float, runs: int, with_peers: bool) -> None:
        self.folder = folder
        self.runs = runs
        self.with_peers = with_peers
        self.publisher_keys = max(round(PUBLISHER_KEYS * scale), 2)
        self.querier_keys = max(round(QUERIER_KEYS * scale), 2)
        self.samples: dict[str, list[Sample]] = {}
        # Files for the docs, by name.
        self.plots: dict[str, str] = {}
        # What a section reports beside its rows, cell by cell.
        self.tables: list[list[list[str]]] = []
        self._open = ExitStack()

    def __enter__(self) -> "Workload":
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def scaled(self, keys: int) -> int:
        return max(keys * self.publisher_keys // PUBLISHER_KEYS, 2)

    def best(self, name: str, samples: list[Sample]) -> Sample:
        """Keep the samples for the report, and return the cheapest."""
        self.samples[name] = samples
        return cheapest(samples)

    def check(self, system: str, found: list[str]) -> None:
        if sorted(found) != self.plain_join:
            raise BenchError(
                f"{system} differs from a plain join: {len(found)} rows for {len(self.plain_join)}"
            )

    @cached_property
    def files(self) -> tuple[Path, Path]:
        rng = random.Random(0)
        shared = self.querier_keys // 2
        customers = rng.sample(range(self.publisher_keys), self.publisher_keys)
        strangers = range(self.publisher_keys, self.publisher_keys + self.querier_keys - shared)
        leads = [*rng.sample(customers, shared), *strangers]
        rng.shuffle(leads)
        paths = self.folder / "customers.csv", self.folder / "leads.csv"
        for path, numbers in zip(paths, (customers, leads), strict=True):
            path.write_text("email\n" + "".join(f"user{n}@example.com\n" for n in numbers))
        return paths

    @cached_property
    def sources(self) -> tuple[str, str]:
        """The files as queries. The peers' times include reading CSV, so ours do too."""
        return read_csv(self.files[0]), read_csv(self.files[1])

    @cached_property
    def plain_join(self) -> list[str]:
        customers, leads = self.sources
        with duckdb.connect() as connection:
            join = f"SELECT email FROM ({leads}) JOIN ({customers}) USING (email)"
            return sorted(email for (email,) in connection.execute(join).fetchall())

    @cached_property
    def pair(self) -> Pair:
        return self.start_pair(DuckDbParty, "files")

    @property
    def kernel(self) -> str:
        """The backend that masks, which `PSI_KERNEL` can choose."""
        return str(self.pair.publisher.value("SELECT kernel FROM psi.status"))

    @cached_property
    def table_pairs(self) -> dict[str, Pair]:
        """A pair on each engine, with the files loaded as the tables `customers` and `leads`."""
        pairs = {name: self.start_pair(engine, name) for name, engine in ENGINES.items()}
        for pair in pairs.values():
            for party, path in zip((pair.publisher, pair.querier), self.files, strict=True):
                party.sql(f"CREATE TABLE {path.stem} (email text)")
                party.load_csv(path.stem, path)
        return pairs

    def start_pair(self, engine: type[Party], name: str) -> Pair:
        parties = engine(self.folder / name / "bigco"), engine(self.folder / name / "acme")
        for party in parties:
            self._open.callback(party.close)
            party.open()
        return Pair(*parties)

    @cached_property
    def published_pair(self) -> Pair:
        """The same pair, with the dataset `customers` published under default options."""
        self.pair.publish(self.sources[0], max_keys=1 << 40)
        return self.pair

    @cached_property
    def secretflow(self) -> dict[str, Sample]:
        if not self.with_peers:
            return {}
        runs = [secretflow.run(*self.files, self.folder / f"spu{n}") for n in range(self.runs)]
        return self._best_phases("SecretFlow", runs)

    @cached_property
    def openmined(self) -> dict[str, Sample]:
        if not self.with_peers:
            return {}
        runs = [openmined.run(*self.files, self.folder / f"om{n}") for n in range(self.runs)]
        return self._best_phases("OpenMined", runs)

    def _best_phases(self, peer: str, runs: list[Phases]) -> dict[str, Sample]:
        for run in runs:
            self.check(peer, run.matches)
        return {
            phase: self.best(f"{peer} {phase}", [run.samples[phase] for run in runs])
            for phase in runs[0].samples
        }
