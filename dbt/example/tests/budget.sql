{{ config(severity='warn') }}

select dataset, keys_left, queries_left from psi.offers('bigco')
where keys_left < max_keys / 5 or queries_left < 5
