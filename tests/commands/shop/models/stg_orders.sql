select id, currency, amount from {{ source('files', 'orders') }}
