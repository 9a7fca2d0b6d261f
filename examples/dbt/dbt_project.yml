name: shop
profile: shop

flags:
  send_anonymous_usage_stats: false
  version_check: false

seeds:
  shop:
    raw_orders:
      +column_types: {amount: "DECIMAL(9,2)"}
