name: psi
require-dbt-version: ">=1.10.0"

on-run-start: "{{ psi.check_plain_sql() }}"
