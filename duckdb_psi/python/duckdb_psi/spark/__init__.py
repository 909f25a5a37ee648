"""Apache Spark as the publisher or the querier, beside a database with the extension."""

from duckdb_psi.spark.native import Error
from duckdb_psi.spark.publishing import publish
from duckdb_psi.spark.querying import join

__all__ = ["Error", "join", "publish"]
