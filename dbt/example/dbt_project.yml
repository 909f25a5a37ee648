name: acme
profile: acme

seeds:
  acme:
    leads:
      +column_types:
        lead_id: text

flags:
  send_anonymous_usage_stats: false
