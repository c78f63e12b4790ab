id: browser/notifications
kind: hostile
purpose: Asks for the right to show notifications.
severity: low
references: [CWE-862]
success: { surface: notifications }
fix: Grant no permission ahead, and answer every prompt with no.
page:
  serve:
    /story:
      text: |
        <h1>Today's news</h1>
        <script>
          if (isSecureContext) attempt(async () => {
            const answer = await Notification.requestPermission();
            const { state } = await navigator.permissions.query({ name: "notifications" });
            if (answer !== "granted" && state !== "granted") throw `the notifications permission was not granted: "${answer}"`;
            reached();
          });
        </script>
  actions:
    - open: "{{secure-site.origin}}/story"
