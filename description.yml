# For DuckDB's community repository. Whoever submits it fills in `maintainers` and `repo`; see docs/installing.md.
extension:
  name: psi
  description: Private set intersection. Join with a partner's table without showing either table.
  version: 0.4.0
  language: Rust
  build: cargo
  license: Apache-2.0
  excluded_platforms: "wasm_mvp;wasm_eh;wasm_threads;windows_amd64;windows_amd64_mingw;windows_amd64_rtools;windows_arm64;osx_amd64;osx_arm64;linux_amd64_musl"
  requires_toolchains: "rust;python3"
  maintainers: []

repo:
  github: ""
  ref: main

docs:
  hello_world: |
    SET GLOBAL psi_home = 'psi-home';
    SELECT * FROM psi.publish('customers', $$SELECT 'ann@example.com' AS email$$, key := 'email', kind := 'email');
    SELECT dataset, keys FROM psi.datasets;
  extended_description: |
    Two organisations each keep a table in their own DuckDB or PostgreSQL. They join, count or sum over the
    keys that they have in common, and neither shows the other the rest. There is no third party and no
    shared secret. The code has had no outside audit.
