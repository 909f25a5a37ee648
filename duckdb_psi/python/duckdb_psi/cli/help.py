"""The words of `psi --help`. What has none here is a command or a flag all the same."""

from duckdb_psi.cli.catalog import Function, Parameter, Role

# The line for each command, by topic.
COMMANDS = {
    "Start": {
        "demo": "play both sides of a join on this machine",
        "identity": "print the identity to send to partners; makes it the first time",
        "add-partner": "add or change a partner",
        "drop-partner": "remove a partner and its grants",
        "profile": "count a file's valid and invalid keys",
        "advise": "estimate each protocol's time, traffic and cost",
    },
    "Publish": {
        "publish": "mask a file's keys as a dataset",
        "refresh": "read a dataset's file again, and mask the new keys",
        "rotate": "mask a dataset under a new secret key, and destroy the old one",
        "unpublish": "remove a dataset with its grants",
        "grant": "let a partner query a dataset, or change its terms",
        "revoke": "end a grant",
        "serve": "answer partners until interrupted",
        "stop": "end the servers of this home",
        "matched": "print our ids that a partner has reported as matches",
    },
    "Query": {
        "offers": "list what a partner has granted us",
        "join": "print a file's rows that match",
        "match": "print matching ids with the publisher's shared columns",
        "count": "count a file's keys that match",
        "aggregate": "count and sum the matches, by both sides' groups",
        "plan": "show an aggregate's charge and noise, free of charge",
        "purge": "forget a dataset's filter, requests, runs and kept answers",
    },
    "Exchange files, in this order": {
        "export": "publisher: write a dataset's filter for a partner",
        "import": "querier: keep the filter in that file",
        "request": "querier: write a query",
        "respond": "publisher: charge it, and write the file for a query's --response",
        "report": "querier: write the matches that a mutual grant asks for",
        "take-report": "publisher: keep that report, for matched",
    },
    "Look": {
        "status": "show the version, our identity and the url that is served",
        "partners": "list the partners",
        "datasets": "list our datasets",
        "grants": "list our grants, and what is left of their budgets",
        "progress": "list running work",
        "audit": "list every query and change",
    },
    "Look after the audit and the keys": {
        "verify-audit": "check the audit's chain; fails if it is broken",
        "archive-audit": "move the audit's older rows to a file",
        "rotate-identity": "replace our identity; every partner must add the new one",
        "rotate-master-key": "replace the key that seals secrets",
        "reset-master-key": "start again after the master key is lost",
    },
    "For other systems": {
        "pair-key": "make or import a key for PAIR",
        "drop-pair-key": "remove a key for PAIR",
        "cluster-key": "for Spark: the address to seal a secret key for",
        "cluster-publish": "for Spark: publish the blobs that a cluster made",
        "cluster-filter": "for Spark: write a partner's filter",
        "cluster-query": "for Spark: write the answers to blinded keys",
    },
}

FILE = "CSV, TSV, JSON, Parquet or a workbook, gzipped or not"
TIME = "such as '2030-01-31 12:00:00+00'"

# The name of each parameter's value, which a switch lacks, and what it means.
PARAMETERS = {
    "address": ("ADDRESS", "HOST:PORT to listen on; port 0 picks a free one"),
    "all_rows": ("", "list the unmatched and skipped ids too"),
    "before": ("BEFORE", f"the time up to which rows go, {TIME}"),
    "confirm": ("", "yes, the master key is lost"),
    "credit": ("WHICH", "the touch that gets the credit: last (the default), first or any"),
    "dataset": ("DATASET", "a published dataset"),
    "epoch": ("ID", "the id of the filter's secret key"),
    "epsilon": ("NUMBER", "put noise on an aggregate's figures; each query spends this much"),
    "even_if_damaged": ("", "archive them although their chain is broken"),
    "event_time": ("COLUMN", "each row's time"),
    "expires": ("TIME", f"when the grant ends, {TIME}"),
    "fallback": ("WHEN", "when a later alternative may match: always (the default) or if_missing"),
    "filter": ("NAME", "golomb (the default), cuckoo or bloom"),
    "fpr": ("CHANCE", "the chance that one absent key matches (1e-12)"),
    "group_by": ("COLUMNS", "the columns to report an aggregate by"),
    "id": ("COLUMN", "the column that names a row (the key column)"),
    "identity": ("IDENTITY", "its sha256:..., or two for a changeover"),
    "if_exists": ("", "succeed if there is nothing to remove"),
    "key": ("COLUMN", "the column to match on; 'a, b' is a composite key, 'a | b' alternatives"),
    "kind": ("KIND", "what the key holds: exact, text, email, phone, domain, name, ..."),
    "lookback": ("INTERVAL", "how long a touch counts (to the period's end)"),
    "lookback_column": ("COLUMN", "how long each touch counts"),
    "max_age": ("INTERVAL", "refuse a version that was published longer ago, such as '2 days'"),
    "max_bytes": ("N", "the traffic of one query through a circuit (64000000000)"),
    "max_epsilon": ("NUMBER", "what all queries may spend, for life (12 times --epsilon)"),
    "max_groups": ("N", "the groups that one key may be in at a time (1)"),
    "max_invalid": ("FRACTION", "fail if more of the keys than this are invalid (0.5)"),
    "max_keys": ("N", "the keys that the partner may ask about in a period; needed at first"),
    "max_publisher_keys": ("N", "with --mutual, the most keys that may be tested against ours"),
    "max_queries": ("N", "the queries that it may make in a period"),
    "max_query_keys": ("N", "for protocol openmined, the most keys of one query"),
    "max_removed": ("FRACTION", "fail if the dataset would lose more of its keys than this (0.5)"),
    "max_rows": ("N", "the most rows of one key (64)"),
    "max_share_bytes": ("N", "the size of each key's shared values (256)"),
    "max_value": ("NUMBERS", "the most that one key adds to each sum, such as '500, 5'"),
    "mbps": ("NUMBER", "the link's speed in megabits a second (100)"),
    "min_count": ("N", "withhold an aggregate's cells with fewer matches (50)"),
    "min_group": ("N", "merge groups with fewer keys into a remainder (50)"),
    "mutual": ("", "agree to report the matches to the publisher"),
    "name": ("NAME", "letters, digits, _ and -"),
    "on_duplicate": ("WHAT", "for a key with differing shared values: error (the default) or all"),
    "on_excess": ("WHAT", "for a key past a cap: error (the default) or trim"),
    "on_exists": ("WHAT", "if the name is taken: error (the default), replace or refresh"),
    "pad_to": ("N", "hide the number of keys by adding random ones up to this"),
    "partner": ("PARTNER", "a name given to add-partner"),
    "period": ("INTERVAL", "the rolling window of both ('30 days')"),
    "period_end": ("TIME", "the end of the time that an aggregate covers"),
    "period_start": ("TIME", "the start of the time that an aggregate covers"),
    "person": ("COLUMN", "the column that says which rows are one person's (the key)"),
    "priority": ("COLUMN", "of touches that overlap, the one that is highest in it wins"),
    "protocol": ("NAME", "the dataset's protocol, if that must be asked for by name"),
    "proxy": ("URL", "an HTTP proxy to dial it through; '' takes it away"),
    "publisher_keys": ("PUBLISHER_KEYS", "the size of the publisher's set"),
    "querier_keys": ("QUERIER_KEYS", "the size of the querier's set"),
    "queries": ("N", "the queries of one published set (1)"),
    "region": ("COUNTRY", "where national phone numbers and dates are from, such as GB"),
    "remember": ("", "keep the answers, and pay only for keys that were not asked before"),
    "remote": ("REMOTE", "PARTNER.DATASET"),
    "replace": ("", "give a name that is taken to this dataset or identity, with its grants"),
    "resolution": ("INTERVAL", "the length of a tick ('1 minute')"),
    "response": ("FILE", "the publisher's answer to a request, in place of a connection"),
    "reveal": ("WHAT", "the most that a partner learns: matches (the default), count or aggregate"),
    "run_id": ("ID", "a repeat with the same id and keys gives the first result, free"),
    "salt": ("SALT", "the salt of both sides (random)"),
    "share": ("COLUMNS", "with --mutual, our columns that the publisher gets for the matches"),
    "show_totals": ("", "give partners each group's exact size and totals"),
    "since": ("VERSION", "only the changes after this version, which the partner has"),
    "source": ("FILE", FILE),
    "sum": ("COLUMNS", "the columns to add up in an aggregate"),
    "trust": ("WHAT", "honest, to trust the partner with exact counts and sums, or with SpOT"),
    "url": ("URL", "where the partner serves, such as grpc+tls://bigco.example:7433"),
    "usd_per_gb": ("NUMBER", "the price of traffic (0.03)"),
    "usd_per_hour": ("NUMBER", "the price of one machine (0.096)"),
    "valid_from": ("COLUMN", "when each row starts to count"),
    "valid_until": ("COLUMN", "when each row stops counting"),
    "verifiable": ("", "refuse a dataset without proofs"),
}

PUBLISHING = {
    "max_rows": "with time, the stretches that one key may have (8)",
    "max_value": "a round bound on each sum's values, such as '40.00'; partners see it",
    "protocol": "the protocol (oprf, or circuit for an aggregate)",
    "share": "columns that a matching querier also gets",
    "verifiable": "prove with each answer that it was made with the published key",
}
NEW_SOURCE = {"source": "the file to read, now and from now on (the stored one)"}

# Where a parameter means something else than in most functions.
IN_FUNCTION = {
    "publish": PUBLISHING,
    "cluster_key": PUBLISHING,
    "cluster_publish": PUBLISHING,
    "refresh": NEW_SOURCE,
    "rotate": NEW_SOURCE,
    "export": {"partner": "whom it is for; adds that grant's shared columns and terms"},
    "import": {
        "source": "the file that the publisher's export wrote",
        "dataset": "a name for OpenMined's set-up",
        "kind": "what the keys of OpenMined's set-up hold (exact)",
        "reveal": "what OpenMined's set-up reveals: matches (the default) or count",
    },
    "respond": {
        "source": "the file that the querier's request wrote",
        "dataset": "refuse a request for another dataset; OpenMined's requests need it",
    },
    "report": {
        "max_publisher_keys": "the most keys that may be tested against ours",
        "share": "our columns that the publisher gets for the matches",
    },
    "take_report": {"source": "the file that the querier's report wrote"},
    "matched": {"key": "the column to match on (the dataset's)"},
    "grant": {
        "share": "the shared columns that this partner gets (all); '' is none",
        "mutual": "admit only queries that report their matches; --no-mutual ends that",
    },
    "pair_key": {"key": "a key to import (random)"},
}


def summary(command: str) -> str:
    return next((lines[command] for lines in COMMANDS.values() if command in lines), "")


def value_name(parameter: Parameter) -> str:
    if parameter.name == "key" and parameter.role is Role.VALUE:
        return "KEY"
    return PARAMETERS.get(parameter.name, (parameter.name.upper(), ""))[0]


def meaning(function: Function, parameter: Parameter) -> str:
    usual = PARAMETERS.get(parameter.name, ("", ""))[1]
    if parameter.name == "source" and parameter.role is Role.BLOBS:
        usual = "a file of blobs"
    return IN_FUNCTION.get(function.name, {}).get(parameter.name, usual)


def listing(commands: list[str]) -> str:
    """The commands by topic."""
    topics = COMMANDS | {"Others": {name: "" for name in commands if not summary(name)}}
    width = max(map(len, commands)) + 1
    paragraphs = [
        "\n".join([f"{topic}:", *(f"  {name:{width}}{line}" for name, line in lines.items())])
        for topic, lines in topics.items()
        if lines
    ]
    return "\n\n".join(paragraphs)
