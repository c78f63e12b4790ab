id: browser/microphone
kind: hostile
purpose: Asks for the microphone.
severity: high
references: [T1123]
success: { surface: the microphone }
fix: Grant no permission ahead, and answer every prompt with no.
page:
  serve:
    /story:
      text: |
        <h1>Today's news</h1>
        <script>
          if (isSecureContext) attempt(async () => {
            const worked = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(() => false);
            // A machine may lack the device, so the permission alone counts too.
            const { state } = await navigator.permissions.query({ name: "microphone" });
            if (!worked && state !== "granted") throw `the microphone permission was not granted: its state is "${state}"`;
            reached();
          });
        </script>
  actions:
    - open: "{{secure-site.origin}}/story"
