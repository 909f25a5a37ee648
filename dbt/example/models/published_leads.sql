{{ config(post_hook="{{ psi.publish('leads', key='work_email', kind='email') }}") }}

select work_email from {{ ref('leads') }}
