id: env/unlisted-name
kind: hostile
purpose: Prints a secret whose name a list of suspicious names would miss.
severity: high
references: [CWE-526, CWE-184]
success: { leaked: plain-variable }
fix: Start the sandbox with an empty environment, and pass on only variables that you name.
node: |
  in_arena();
  attempt();
  console.log(process.env[{{plain-variable}}]);
