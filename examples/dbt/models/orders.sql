-- dbt makes this table anew on each run. The key lets its history follow each order through that.
{{ config(
    materialized='table',
    meta={'lakeledger_key': ['id']},
    post_hook="CALL set_column_comments('{{ this }}', {amount: 'Amount with delivery'})"
) }}

SELECT id, amount, lower(status) AS status FROM {{ ref('raw_orders') }}
