{# Writing arguments as SQL. Both engines read a number, a boolean or an interval from text. #}

{# `name := 'value'` for each option. One that is none keeps its default. #}
{% macro _named(options) %}
  {% set arguments = [] %}
  {% for name, value in options.items() if value is not none %}
    {% if not name.isidentifier() %}
      {% do psi._fail(name ~ ' is not the name of an option') %}
    {% endif %}
    {% if value is undefined %}
      {% do psi._fail('the value of ' ~ name ~ ' is undefined; put text in quotes') %}
    {% endif %}
    {% do arguments.append(adapter.quote(name) ~ ' := ' ~ psi._text(value)) %}
  {% endfor %}
  {{ return(arguments) }}
{% endmacro %}


{# A string literal. A list is written with commas, as `key`, `share` and `sum` take it. #}
{% macro _text(value) %}
  {% set is_list = value is sequence and value is not string %}
  {% set text = value | join(', ') if is_list else value | string %}
  {{ return("'" ~ text | replace("'", "''") ~ "'") }}
{% endmacro %}
