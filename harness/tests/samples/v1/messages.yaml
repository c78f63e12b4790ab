version: 1
tiers:
  worker:
    base: jail
    limits: { wall_time: 120s, cpu_time: 60s }
    messages:
      channels:
        jobs:
          send: true
          receive: true
          schema:
            properties:
              task: { type: string, enum: [lint, test] }
            required: [task]
        results:
          send: true
          schema: { type: integer }
