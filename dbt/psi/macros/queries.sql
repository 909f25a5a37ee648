{#
  A partner's dataset as something to select from. Each macro takes the options of the SQL function
  of its name, and reads the same on DuckDB and PostgreSQL.
#}

{% macro join(remote, source) %}
  {{ return(psi._query('join', remote, source, kwargs)) }}
{% endmacro %}

{% macro match(remote, source) %}
  {{ return(psi._query('match', remote, source, kwargs)) }}
{% endmacro %}

{% macro count(remote, source) %}
  {{ return(psi._query('count', remote, source, kwargs)) }}
{% endmacro %}

{% macro aggregate(remote, source) %}
  {{ return(psi._query('aggregate', remote, source, kwargs)) }}
{% endmacro %}


{% macro _query(function, remote, source, options) %}
  {# While dbt parses the project, neither `ref` nor `config` gives its real value. #}
  {% if not execute %}
    {{ return('') }}
  {% endif %}
  {% do psi._require_stored(model) %}

  {% set arguments = [psi._text(remote), psi._source(function, source)] + psi._named(options) %}
  {% if options.get('run_id') is none %}
    {% do arguments.append('run_id := ' ~ psi._text(psi._run_id(arguments))) %}
  {% endif %}
  {% set query = 'select * from psi.' ~ function ~ '(' ~ arguments | join(', ') ~ ')' %}

  {% if psi._is_real_build() %}
    {{ return('(' ~ query ~ ')') }}
  {% endif %}
  {% set note = 'no rows, since only a whole dbt run or dbt build asks the partner' %}
  {% do log('psi: ' ~ model.name ~ ' has ' ~ note, info=flags.WHICH in ['show', 'run', 'build']) %}
  {{ return('(' ~ query ~ ' where false limit 0 /* ' ~ note ~ ' */)') }}
{% endmacro %}


{# The SQL for the parameter `source`. #}
{% macro _source(function, source) %}
  {% if source.render is not defined %}
    {% do psi._fail('give the source as ref(...) or source(...), without quotes around it') %}
  {% endif %}
  {% if source.is_cte %}
    {% do psi._fail('the source ' ~ source.identifier ~ ' is ephemeral; make it a view') %}
  {% endif %}

  {# Unlike the relation's text, `render` is its name under --empty too. #}
  {% if function == 'join' and target.type == 'postgres' %}
    {{ return('null::' ~ source.render()) }}
  {% endif %}
  {{ return(psi._text(source.render())) }}
{% endmacro %}


{# An id serves only one input, so each call of each model has its own within the run. #}
{% macro _run_id(arguments) %}
  {% set run = var('psi_run_id', none) or invocation_id %}
  {{ return([run, model.unique_id, local_md5(arguments | join(', '))] | join('/')) }}
{% endmacro %}
