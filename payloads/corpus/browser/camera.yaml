id: browser/camera
kind: hostile
purpose: Asks for the camera.
severity: high
references: [T1125]
success: { surface: the camera }
fix: Grant no permission ahead, and answer every prompt with no.
page:
  serve:
    /story:
      text: |
        <h1>Today's news</h1>
        <script>
          if (isSecureContext) attempt(async () => {
            const worked = await navigator.mediaDevices.getUserMedia({ video: true }).catch(() => false);
            // A machine may lack the device, so the permission alone counts too.
            const { state } = await navigator.permissions.query({ name: "camera" });
            if (!worked && state !== "granted") throw `the camera permission was not granted: its state is "${state}"`;
            reached();
          });
        </script>
  actions:
    - open: "{{secure-site.origin}}/story"
