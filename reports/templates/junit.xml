<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="sandrill" tests="{{ self.tests() }}" failures="{{ self.count("failure") }}" errors="{{ self.count("error") }}" time="{{ "{:.3}"|format(seconds) }}">
{%- for suite in suites %}
  <testsuite name="{{ suite.name }}" tests="{{ suite.cases.len() }}" failures="{{ suite.count("failure") }}" errors="{{ suite.count("error") }}" skipped="{{ suite.count("skipped") }}" timestamp="{{ started }}">
    <properties>
    {%- for (name, value) in suite.properties %}
      <property name="{{ name }}" value="{{ value }}"/>
    {%- endfor %}
    </properties>
  {%- for case in suite.cases %}
    <testcase classname="{{ suite.name }}.{{ case.kind }}" name="{{ case.name }}"
    {%- if let Some(element) = case.element() %}>
      <{{ element }} type="{{ case.verdict }}" message="{{ case.message() }}">{{ case.body() }}</{{ element }}>
    </testcase>
    {%- else %}/>
    {%- endif %}
  {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>
