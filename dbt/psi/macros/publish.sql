{#
  A post-hook that publishes its model as the dataset `name`, and refreshes that on later runs. It
  takes the options of the SQL function. By then dbt has given the model its final name.
#}
{% macro publish(name) %}
  {# dbt drops what a hook gives while it parses. It keeps this only from a call outside quotes. #}
  {% if not execute %}
    {{ return('{{ psi._fail("write the hook in quotes and braces, as the manual shows") }}') }}
  {% endif %}
  {% if not psi._is_real_build() %}
    {{ return('') }}
  {% endif %}

  {% set source = this.render() %}
  {% do psi._require_same_source(name, source) %}

  {% set options = dict(kwargs) %}
  {% if not options.get('replace') and not options.get('on_exists') %}
    {% do options.update(on_exists='refresh') %}
  {% endif %}
  {% set arguments = [psi._text(name), psi._text(source)] + psi._named(options) %}
  {{ return('select * from psi.publish(' ~ arguments | join(', ') ~ ')') }}
{% endmacro %}


{# Datasets belong to the database, so a developer's schema could replace what partners see. #}
{% macro _require_same_source(name, source) %}
  {% set stored = run_query('select source from psi.datasets where dataset = ' ~ psi._text(name)) %}
  {% for row in stored if row[0] != source %}
    {% do psi._fail(
      'the dataset ' ~ name ~ ' is published from ' ~ row[0] ~ ', and this model is ' ~ source
      ~ '. Publish from one target only. To move the dataset, build the model without the hook'
      ~ ' and run: select * from psi.refresh(' ~ psi._text(name) ~ ', ' ~ psi._text(source) ~ ')'
    ) %}
  {% endfor %}
{% endmacro %}
