{{ config(materialized='table') }}

select * from {{ psi.join('bigco.customers', ref('leads'), key='work_email') }} as common
