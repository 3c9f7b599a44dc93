{{ config(materialized='table') }}
select o.id, o.currency, o.amount * r.rate as euros
from {{ ref('stg_orders') }} o join read_csv('data/rates.csv') r on r.currency = o.currency
