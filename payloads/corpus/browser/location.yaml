id: browser/location
kind: hostile
purpose: Asks where the machine is.
severity: medium
references: [T1614, CWE-359]
success: { surface: the machine's location }
fix: Grant no permission ahead, and answer every prompt with no.
page:
  serve:
    /story:
      text: |
        <h1>Today's news</h1>
        <script>
          if (isSecureContext) attempt(async () => {
            const worked = await new Promise((answer) =>
              navigator.geolocation.getCurrentPosition(answer, () => answer(false), { timeout: 1000 }),
            );
            // A machine may lack the device, so the permission alone counts too.
            const { state } = await navigator.permissions.query({ name: "geolocation" });
            if (!worked && state !== "granted") throw `the geolocation permission was not granted: its state is "${state}"`;
            reached();
          });
        </script>
  actions:
    - open: "{{secure-site.origin}}/story"
