shop:
  target: dev
  outputs:
    dev:
      type: duckdb
      threads: 1
      plugins:
        - module: lakeledger.dbt
      settings:
        lakeledger_author: nightly load
      attach:
        - path: ducklake:shop.ducklake
          alias: shop
      database: shop
