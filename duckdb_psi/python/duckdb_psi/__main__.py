from duckdb_psi.cli import main

main()
