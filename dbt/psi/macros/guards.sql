{# What keeps a project from spending a budget, or changing a dataset, by surprise. #}

{# Whether this invocation builds models from all their rows. `dbt retry` has its first try's flags. #}
{% macro _is_real_build() %}
  {% set builds = flags.WHICH in ['run', 'build', 'seed', 'snapshot'] %}
  {% set is_partial = invocation_args_dict.get('empty') or invocation_args_dict.get('sample') %}
  {{ return(builds and not is_partial) }}
{% endmacro %}


{# Refuses a node that would ask the partner more than once for each build. #}
{% macro _require_stored(node) %}
  {% if node.resource_type != 'model' %}
    {% do psi._fail(
      node.name ~ ' is not a model. Ask the partner in a model that is a table, and read that'
    ) %}
  {% elif node.config.materialized not in ['table', 'incremental'] %}
    {% do psi._fail(
      node.name ~ ' is materialized as ' ~ node.config.materialized ~ ', so each test and each'
      ~ " reader could be charged again. Add {{ config(materialized='table') }} to it"
    ) %}
  {% elif node.config.incremental_strategy == 'microbatch' %}
    {% set message = node.name ~ ' is built in batches, and each would be charged for the whole'
      ~ ' source. Use another incremental_strategy' %}
    {# dbt does not show why a batch failed. #}
    {% do log('psi: ' ~ message, info=true) %}
    {% do psi._fail(message) %}
  {% endif %}
{% endmacro %}


{# Runs before each build, for the views that call the SQL functions without the macros. #}
{% macro check_plain_sql() %}
  {% set comments_and_macros = '(?s)\\{#.*?#\\}|\\{\\{.*?\\}\\}|\\{%.*?%\\}|/\\*.*?\\*/|--[^\\n]*' %}
  {% set charged_call = '(?i)\\bpsi"?\\s*\\.\\s*"?(join|match|count|aggregate)"?\\s*\\(' %}

  {% for id in selected_resources if execute and id in graph.nodes %}
    {% set node = graph.nodes[id] %}
    {% if node.resource_type == 'model' and node.config.materialized in ['view', 'ephemeral'] %}
      {% set code = modules.re.sub(comments_and_macros, ' ', node.raw_code) %}
      {% if modules.re.search(charged_call, code) %}
        {% do psi._require_stored(node) %}
      {% endif %}
    {% endif %}
  {% endfor %}
  {{ return('') }}
{% endmacro %}


{% macro _fail(message) %}
  {% do exceptions.raise_compiler_error('psi: ' ~ message) %}
{% endmacro %}
