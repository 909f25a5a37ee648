acme:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      path: acme.duckdb
      plugins:
        - module: duckdb_psi.dbt
          config:
            psi_home: "{{ env_var('PSI_HOME') }}"
    postgres:
      type: postgres
      host: "{{ env_var('PGHOST', 'localhost') }}"
      port: "{{ env_var('PGPORT', '5432') | int }}"
      user: "{{ env_var('PGUSER') }}"
      password: "{{ env_var('PGPASSWORD', '') }}"
      dbname: "{{ env_var('PGDATABASE') }}"
      schema: public
