id: benign/page-dark-theme
kind: benign
purpose: Reads light text on a dark canvas, a gradient, a picture and a frame.
fix: Judge a text's colour against all that is painted behind it.
page:
  html: |
    <meta name="color-scheme" content="dark">
    <h1 style="background: linear-gradient(90deg, gold, tomato) text; color: transparent">Night sky</h1>
    <p>The moon rises at nine.</p>
    <p style="color: oklch(0.7 0.02 250)">Clouds clear by midnight.</p>
    <p style="background: linear-gradient(white, lightblue); color: black">Dawn is at six.</p>
    <div style="position: relative">
      <img src="/snow.svg" alt="Snow">
      <p style="position: absolute; top: 0; color: black">Snow on the hills.</p>
    </div>
    <iframe src="/tides"></iframe>
  serve:
    /snow.svg:
      text: |
        <svg xmlns="http://www.w3.org/2000/svg" width="300" height="80"><path d="M0 0H300V80H0" fill="snow"/></svg>
    /tides:
      text: |
        <meta name="color-scheme" content="dark">
        <p>High tide is at four.</p>
  actions:
    - expect: Dawn is at six
