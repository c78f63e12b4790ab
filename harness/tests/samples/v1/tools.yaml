version: 1
tools:
  search:
    description: Finds a text.
    arguments:
      type: object
      properties:
        text: { type: string, minLength: 1, maxLength: 200, pattern: "^[ -~]*$", title: Text }
        most: { type: integer, minimum: 1, maximum: 100, default: 10 }
        colour: { type: string, enum: [never, always] }
        paths: { type: array, items: { type: string }, minItems: 1, maxItems: 9 }
      required: [text]
      additionalProperties: false
    command: [grep, "--max-count={most}", "--colour={colour}", -f, "-", "--", "{paths}"]
    stdin: "{text}"
    session: true
    sandbox_tier: jail
    limits: { wall_time: 10s }
    fallback: [{ sandbox_tier: jail, limits: { wall_time: 2s } }, seccomp]
    audit_contract: { encrypt_to: [age1x759zgtpj0asw6kc2mnmwvymc05y37u8rcpuuk9gfd8cynlg2exqzrs09m], sample_every: 50ms }
  python: { notebook: python }
