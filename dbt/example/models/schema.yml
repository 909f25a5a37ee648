models:
  - name: common_leads
    description: Our leads that are BigCo's customers.
    columns:
      - name: lead_id
        data_tests: [unique, not_null]
  - name: published_leads
    description: What partners with a grant may match against.
