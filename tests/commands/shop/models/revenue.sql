{{ config(materialized='external', location='revenue.parquet') }}
select g.region, sum(p.euros) as euros
from {{ ref('priced') }} p join {{ ref('regions') }} g on g.currency = p.currency
group by 1 order by 1
